; Numbers, special forms, closures and deep recursion.

; Doubles come through NaN-boxing unchanged, and no NaN is mistaken for an object.
(define odd-numbers (list 0.1 -2.5e300 5e-324 (/ -1 0) (/ 0 0) (- (/ 0 0))))
(collect)
(check (string odd-numbers) "(0.1 -2.5e+300 4.94065645841247e-324 -inf nan nan)")
(check (list (+ 1 2 3) (- 5 3) (* 2 4) (remainder 7 4) (floor -1.5)) '(6 2 8 3 -2))

(check (list (if 0 'yes 'no) (if #f 'yes) (when #f 1) (and 1 2) (and #f 2) (or #f 3))
       '(yes #f #f 2 #f 3))
(check (cond ((> 1 2) 'first) ((< 1 2) 'second) (else 'third)) 'second)
(check (let ((x 1) (y 2)) (let ((x y) (y x)) (cons x y))) (cons 2 1))
(check (equal? '(1 (2 3)) '(1 (2 4))) #f)

; Closures share a variable, and an old frame keeps the young list that is assigned to it.
(define (make-log)
  (define entries '())
  (define (add entry) (set! entries (cons entry entries)))
  (cons add (lambda () entries)))
(define log (make-log))
(collect)
(times (* 100 scale)
       (lambda (i)
         ((car log) (list i))
         (when (= (remainder i 1000) 50) (collect 'eden))))
(let next ((entries (reverse ((cdr log)))) (i 0))
  (if (null? entries)
      (check i (* 100 scale))
      (begin (check (car entries) (list i)) (next (cdr entries) (+ i 1)))))

; The value stack grows, and holds the only reference to each pending list.
(define (count-down n)
  (if (= n 0)
      (begin (collect) '())
      (cons (list n) (count-down (- n 1)))))
(define deep (count-down (* 100 scale)))
(check (length deep) (* 100 scale))
(check (car deep) (list (* 100 scale)))
(check (car (reverse deep)) '(1))

(define (tree depth) (if (= depth 0) '() (cons (tree (- depth 1)) (tree (- depth 1)))))
(define (size node) (if (null? node) 0 (+ 1 (size (car node)) (size (cdr node)))))
(times scale (lambda (i) (check (size (tree 7)) 127)))
