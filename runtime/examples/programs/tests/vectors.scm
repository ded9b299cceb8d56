; Growable arrays.

(check (make-vector 2 'x) (vector 'x 'x))
(check (string (vector 1 "two" '(3) (vector))) "#(1 two (3) #())")

; Growing copies the items to a larger array while collections run.
(define count (* 200 scale))
(define items (vector))
(times count (lambda (i) (vector-push! items (list i))))
(collect)
(check (vector-length items) count)

; Reversing moves references from one end to the other, past the marker.
(define (reverse-items)
  (times (/ count 2)
         (lambda (i)
           (let ((j (- count i 1)) (held (vector-ref items i)))
             (vector-set! items i (vector-ref items j))
             (vector-set! items j held)))))
(reverse-items)

; An old array is the only holder of young lists.
(times count (lambda (i) (vector-set! items i (cons 'was (vector-ref items i)))))
(collect 'eden)
(times count (lambda (i) (check (vector-pop! items) (list 'was i))))
(check items (vector))

(define cell (vector 'old))
(check (vector-compare-and-set! cell 0 'other 'new) #f)
(check (vector-compare-and-set! cell 0 'old 'new))
(check cell (vector 'new))
