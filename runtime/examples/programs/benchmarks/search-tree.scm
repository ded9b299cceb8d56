; Updates a large persistent search tree. Each update copies one path, so most nodes die young, and
; the rest grow old before they die.

(define size (+ 1 (floor (* 200000 scale))))
(define batches (+ 1 (floor (* 6000 scale))))
(define batch 16)

; A node is #(key hits left right).
(define (build low high)
  (and (< low high)
       (let ((key (floor (/ (+ low high) 2))))
         (when (= (remainder key 128) 0) (tick))
         (vector key 0 (build low key) (build (+ key 1) high)))))

(define (hit node key)
  (let ((here (vector-ref node 0))
        (hits (vector-ref node 1))
        (left (vector-ref node 2))
        (right (vector-ref node 3)))
    (cond ((< key here) (vector here hits (hit left key) right))
          ((> key here) (vector here hits left (hit right key)))
          (else (vector here (+ hits 1) left right)))))

(define (weigh node)
  (cond (node (when (= (remainder (vector-ref node 0) 128) 0) (tick))
              (+ (* (vector-ref node 0) (vector-ref node 1))
                 (weigh (vector-ref node 2))
                 (weigh (vector-ref node 3))))
        (else 0)))

(define tree (build 0 size))
(define seed 1)
(define weight 0)
(define (update i)
  (set! seed (remainder (* seed 48271) 2147483647))
  (set! weight (+ weight (remainder seed size)))
  (set! tree (hit tree (remainder seed size))))

(times batches (lambda (i) (times batch update) (tick)))
(check (weigh tree) weight)
