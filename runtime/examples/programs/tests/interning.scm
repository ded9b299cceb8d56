; A string that only a dead file holds is revived with the file, and must stay the only one with
; its text. A weak map shows a second one: it has an entry that no lookup finds.

(define count 20)
(define (path i) (if (= i 0) "/dev/null" (string "/" (path (- i 1)))))

(define notes (make-weak-map))
(define files (vector))
(times count
       (lambda (i)
         (let ((name (path (+ i 1))))
           (vector-push! files (open-input name))
           (weak-map-set! notes name 'noted))))
(collect)
(set! files #f)
(collect)

; A later collection may take some of the strings, but then it takes their entries too.
(define found (vector))
(times count
       (lambda (i)
         (let ((name (path (+ i 1))))
           (when (weak-map-ref notes name) (vector-push! found name)))))
(collect 'eden) ; waits for one that is clearing entries
(check (weak-map-count notes) (vector-length found))
