;; Counts the digits of `size` squares: a script that is over before the heap is large.
(define counts (make-vector 10 0))

(for-each (lambda (number)
            (for-each (lambda (digit)
                        (let ((place (- (char->integer digit) 48)))
                          (vector-set! counts place (+ 1 (vector-ref counts place)))))
                      (string->list (number->string (* number number)))))
          (iota (string->number (cadr (command-line)))))
(display counts)
(newline)
