; Interned strings.

(check (eq? (string "ab" 'c 1) "abc1"))
(check (eq? (substring "low tide" 4 8) "tide"))
(check (eq? "tide" 'tide) #f)
(check (string-length "a\"\\\n") 4)

; Strings keep their identity while the table grows, and while others around them die.
(define count (* 100 scale))
(define kept (vector))
(times count
       (lambda (i)
         (string "dropped " i)
         (vector-push! kept (string "kept " i))))
(collect 'eden)
(collect)
(times count (lambda (i) (check (eq? (string "kept " i) (vector-ref kept i)))))

; A string that has died can be made again.
(times count (lambda (i) (check (substring (string "dropped " i) 0 7) "dropped")))

; The table keeps nothing alive. Stale words on the C stack may keep a few.
(define watched (make-weak-map))
(times count (lambda (i) (weak-map-set! watched (string "watched " i) i)))
(collect)
(check (< (weak-map-count watched) 10))
