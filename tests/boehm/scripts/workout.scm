;; Threads, weak tables, guardians, continuations, bignums and subprocesses, beside much garbage.
(use-modules (ice-9 popen) (ice-9 rdelim) (ice-9 threads) (ice-9 weak-vector) (srfi srfi-1))

(define (show . values) (write values) (newline))
(define (collections) (assq-ref (gc-stats) 'gc-times))
(define (make-garbage) (make-list 2000 0) (make-string 20000 #\x))

(define (churn)
  (let ((start (collections)))
    (while (= start (collections)) (make-garbage))))

(define size 1000)
(define (most? count) (> count (* size 3/4)))
(define (new-key n) (list n (number->string n)))
(define (intact? key) (equal? key (new-key (car key))))
(define kept (map new-key (iota size)))

(let ((table (make-weak-key-hash-table))
      (vector (make-weak-vector size #f)))
  (for-each (lambda (key)
              (hashq-set! table key (number->string (car key)))
              (hashq-set! table (new-key (car key)) "dropped")
              (weak-vector-set! vector (car key) (new-key (car key))))
            kept)
  (churn)
  (gc)
  (show 'weak
        (every (lambda (key) (equal? (hashq-ref table key) (cadr key))) kept)
        (most? (- (* 2 size) (length (hash-map->list cons table))))
        (most? (count (lambda (n) (not (weak-vector-ref vector n))) (iota size)))))

;; A thread of Guile's own runs the finalizers that fill a guardian.
(let ((guardian (make-guardian)))
  (for-each (lambda (key) (guardian key) (guardian (new-key (+ size (car key))))) kept)
  (gc)
  (let collect ((dead '()) (total 0))
    (cond ((most? total) (show 'guardian (every intact? dead) (>= (apply min (map car dead)) size)))
          ((guardian) => (lambda (key) (collect (cons key dead) (+ total 1))))
          (else (yield) (collect dead total)))))

(define shared (make-weak-value-hash-table))

(define (work seed)
  (let ((keys (map new-key (iota 300 (* seed 300)))))
    (for-each (lambda (key)
                (hash-set! shared (string->symbol (cadr key)) key)
                (make-garbage))
              keys)
    (list (every (lambda (key) (eq? key (hash-ref shared (string->symbol (cadr key))))) keys)
          (modulo (apply * (map (compose 1+ car) keys)) 1000003))))

(let ((threads (map (lambda (seed) (call-with-new-thread (lambda () (work seed)))) (iota 4))))
  (let* ((pipe (open-input-pipe "echo from a subprocess"))
         (line (read-line pipe)))
    (show line (status:exit-val (close-pipe pipe))))
  (show 'threads (map join-thread threads)))

;; Only the captured stack holds the key.
(let ((resume (call-with-prompt 'tag
                (lambda () (let ((key (new-key 7))) (abort-to-prompt 'tag) key))
                identity)))
  (churn)
  (show 'continuation (resume) (every intact? kept)))
