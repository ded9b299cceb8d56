;; Keeps `size` pairs in trees, and makes eight times as many. One new tree in 16 replaces an old one.
(define depth 14)

(define (grow depth)
  (if (= depth 0) '() (cons (grow (- depth 1)) (grow (- depth 1)))))

(define (weigh tree)
  (if (null? tree) 0 (+ 1 (weigh (car tree)) (weigh (cdr tree)))))

(define (main size)
  (let* ((count (+ 1 (quotient size (ash 1 depth))))
         (kept (make-vector count #f)))
    (do ((i 0 (+ i 1))) ((= i count))
      (vector-set! kept i (grow depth)))
    (do ((i 0 (+ i 1))
         (sum 0 (let ((tree (grow depth)))
                  (when (= 0 (remainder i 16))
                    (vector-set! kept (remainder (* i 31) count) tree))
                  (+ sum (weigh tree)))))
        ((= i (* 8 count))
         (display (apply + sum (map weigh (vector->list kept))))
         (newline)))))

(main (string->number (cadr (command-line))))
