; Coroutines on value stacks.

(define echo (make-coroutine (lambda (first) (list first (yield 'one) (yield 'two)))))
(check (list (resume echo 'a) (resume echo 'b) (finished? echo)) '(one two #f))
(check (list (resume echo 'c) (finished? echo)) '((a b c) #t))

; Each suspended stack is the only holder of what it made before it yielded, whether it is young or
; old by then. Stacks grow as they go.
(define (descend depth id)
  (if (= depth 0) '() (list (list id depth) (yield) (descend (- depth 1) id))))
(define count (* 10 scale))
(define crowd (vector))
(times count (lambda (id) (vector-push! crowd (make-coroutine (lambda (_) (descend 12 id))))))
(times 12
       (lambda (round)
         (times count (lambda (id) (resume (vector-ref crowd id) 'went-on)))
         (if (= round 5) (collect) (collect 'eden))))
(times count
       (lambda (id)
         (let next ((result (resume (vector-ref crowd id) 'went-on)) (depth 12))
           (when (> depth 0)
             (check (car result) (list id depth))
             (next (car (cdr (cdr result))) (- depth 1))))))

; Coroutines that resume others are suspended too, and come back in order.
(define (nest depth)
  (if (= depth 0)
      (begin (collect) '())
      (cons (list depth) (resume (make-coroutine nest) (- depth 1)))))
(check (nest 3) '((3) (2) (1)))

; An abandoned one dies with what it holds. Stale words on the C stack may keep a few.
(define watched (make-weak-map))
(define (hold id) (cons (let ((key (list id))) (weak-map-set! watched key id) key) (yield)))
(times (* 4 count) (lambda (id) (resume (make-coroutine hold) id)))
(collect)
(check (< (weak-map-count watched) 10))
