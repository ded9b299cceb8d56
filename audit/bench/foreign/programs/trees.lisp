;; As trees.scm.
(defconstant +depth+ 14)

(defun grow (depth)
  (declare (fixnum depth))
  (if (= depth 0) nil (cons (grow (1- depth)) (grow (1- depth)))))

(defun weigh (tree)
  (if tree (the fixnum (+ 1 (the fixnum (weigh (car tree))) (the fixnum (weigh (cdr tree))))) 0))

(defun main (size)
  (let* ((count (1+ (floor size (ash 1 +depth+))))
         (kept (make-array count))
         (sum 0))
    (dotimes (i count)
      (setf (svref kept i) (grow +depth+)))
    (dotimes (i (* 8 count))
      (let ((tree (grow +depth+)))
        (when (zerop (rem i 16))
          (setf (svref kept (rem (* i 31) count)) tree))
        (incf sum (weigh tree))))
    (format t "~d~%" (reduce #'+ kept :key #'weigh :initial-value sum))))

(main (parse-integer (car (last (ext:command-args)))))
