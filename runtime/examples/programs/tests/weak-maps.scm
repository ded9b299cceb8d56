; Weak maps, in both directions: live keys keep their entries, and dead ones lose them. Stale words
; on the C stack may keep a few dead keys.

(define count (* 50 scale))
(define notes (make-weak-map))
(define keys (vector))
(times count
       (lambda (i)
         (let ((kept (list i)) (dropped (list i)))
           (vector-push! keys kept)
           (weak-map-set! notes kept 'replaced)
           (weak-map-set! notes kept (list 'note i))
           (weak-map-set! notes dropped (list 'refers-to dropped)))))
(collect 'eden)
(collect)
(times count (lambda (i) (check (weak-map-ref notes (vector-ref keys i)) (list 'note i))))
(check (weak-map-ref notes (list 0) 'missing) 'missing)
(check (< (weak-map-count notes) (+ count 10)))

(times count (lambda (i) (vector-pop! keys)))
(collect)
(check (< (weak-map-count notes) 10))

; Each value is the only reference to the next key.
(define chain (make-weak-map))
(define head (list 'end))
(times count
       (lambda (i)
         (let ((key (list i)))
           (weak-map-set! chain key head)
           (set! head key))))
(collect)
(let next ((key head) (i (- count 1)))
  (if (< i 0)
      (check key '(end))
      (begin (check key (list i)) (next (weak-map-ref chain key) (- i 1)))))
