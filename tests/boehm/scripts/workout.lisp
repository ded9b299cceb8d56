;; Threads, weak tables, finalizers, bignums and a subprocess, beside much garbage.

(defun show (&rest values) (format t "~s~%" values))
(defun make-garbage () (make-list 1000) (make-string 10000))
(defun churn () (dotimes (i 400) (make-garbage)))

(defconstant +size+ 1000)
(defun mostp (count) (> count (* +size+ 3/4)))
;; Not a list: ECL cannot finalize a cons.
(defstruct (key (:constructor new-key (number &aux (text (princ-to-string number))))) number text)
(defun intactp (key) (equalp key (new-key (key-number key))))
(defun new-keys (start count) (loop for n from start repeat count collect (new-key n)))
(defvar *kept* (new-keys 0 +size+))

(let ((table (make-hash-table :test 'eq :weakness :key))
      (pointers (loop for n below +size+ collect (ext:make-weak-pointer (new-key n)))))
  (dolist (key *kept*)
    (setf (gethash key table) (copy-seq (key-text key))
          (gethash (new-key (key-number key)) table) "dropped"))
  (churn)
  (ext:gc t)
  (show :weak
        (every (lambda (key) (equal (gethash key table) (key-text key))) *kept*)
        (mostp (- (* 2 +size+) (loop for key being the hash-keys of table count key)))
        (mostp (count nil pointers :key #'ext:weak-pointer-value))))

(defvar *dead* '())
(defun note-death (key) (push key *dead*))
;; On Boehm any share of a batch may go unfinalized, so there are as many batches as it takes.
(loop until (mostp (length *dead*))
      do (dolist (key *kept*)
           (ext:set-finalizer key #'note-death)
           (ext:set-finalizer (new-key (+ +size+ (key-number key))) #'note-death))
         (ext:gc t))
(show :finalizers (every #'intactp *dead*) (>= (reduce #'min *dead* :key #'key-number) +size+))

(defun work (seed)
  (let ((table (make-hash-table :test 'equal))
        (keys (new-keys (* seed 200) 200)))
    (dolist (key keys)
      (setf (gethash (key-text key) table) (copy-key key))
      (make-garbage))
    (list (every (lambda (key) (equalp key (gethash (key-text key) table))) keys)
          (mod (reduce #'* keys :key (lambda (key) (1+ (key-number key)))) 1000003))))

(let ((threads (loop for seed below 4 collect (mp:process-run-function seed #'work seed))))
  (multiple-value-bind (output status process)
      (ext:run-program "echo" '("from a subprocess") :wait nil)
    (declare (ignore status))
    (show (read-line output) (nth-value 1 (ext:external-process-wait process t))))
  (show :threads (mapcar #'mp:process-join threads) (every #'intactp *kept*)))
