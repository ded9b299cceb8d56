; Threads that share objects while collections run.

(define count (* 25 scale))
(define (in-parallel work)
  (map receive (map (lambda (id) (spawn (lambda () (work id)))) '(0 1 2))))

; Threads that intern the same text at once get the same string.
(define (names id)
  (let ((made (vector)))
    (times count (lambda (i) (vector-push! made (string "name " i))))
    (collect 'eden)
    made))
(let ((all (in-parallel names)))
  (check (cdr all) (list (car all) (car all))))

; A lock-free stack loses nothing.
(define top (vector '()))
(define (push item)
  (let ((seen (vector-ref top 0)))
    (or (vector-compare-and-set! top 0 seen (cons item seen)) (push item))))
(in-parallel (lambda (id) (times count (lambda (i) (push (list id i))))))
(collect)
(define expected (make-vector 3 0))
(map (lambda (item)
       (let ((id (car item)))
         (check item (list id (vector-ref expected id)))
         (vector-set! expected id (+ (vector-ref expected id) 1))))
     (reverse (vector-ref top 0)))
(check expected (make-vector 3 count))

; A coroutine goes from thread to thread. The others wait, and do not hold up its collections.
(define baton (make-channel))
(define (tally _)
  (let next ((seen '()))
    (when (= (remainder (length seen) 100) 10) (collect))
    (next (cons (yield (length seen)) seen))))
(define turns (+ 10 scale))
(send baton (make-coroutine tally))
(in-parallel (lambda (id)
               (times turns
                      (lambda (i)
                        (let ((shared (receive baton)))
                          (resume shared (list id))
                          (send baton shared))))))
(check (resume (receive baton)) (* 3 turns))

; A vector that one thread grows stays whole for another that reads it.
(define growing (vector 'first))
(define grower (spawn (lambda () (times (* 20 count) (lambda (i) (vector-push! growing i))))))
(times (* 20 count) (lambda (i) (check (vector-ref growing 0) 'first)))
(receive grower)

; A channel keeps its messages, in order.
(define mail (make-channel))
(spawn (lambda () (times count (lambda (i) (send mail (list i))))))
(collect)
(times count (lambda (i) (check (receive mail) (list i))))
