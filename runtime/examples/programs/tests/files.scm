; Files, and their finalizers. A short write stays in its buffer until the file is closed.

(define path (temporary-file))
(define (lines)
  (let next ((in (open-input path)) (found '()))
    (let ((line (read-line in)))
      (if line
          (next in (cons line found))
          (begin (close in) (reverse found))))))

; A file that is reachable stays open.
(define kept (open-append path))
(write kept "first " 1 "\n")
(collect)
(check (lines) '())
(write kept "second\n")
(close kept)
(close kept)
(check (lines) '("first 1" "second"))

; One that was closed is not revived, so its path dies in the same collection.
(define watched (make-weak-map))
(define closed (vector))
(let next ((name (string "/" path)))
  (vector-push! closed (open-input name))
  (close (vector-ref closed (weak-map-count watched)))
  (weak-map-set! watched name #t)
  (when (< (vector-length closed) 20) (next (string "/" name))))
(set! closed #f)
(collect)
(check (< (weak-map-count watched) 10))

; One that is dropped is closed. Stale words on the C stack may keep a few open.
(define count (+ 40 (* 10 scale)))
(times count (lambda (i) (write (open-append path) "dropped\n")))
(collect)
(check (> (length (lines)) (- count 10)))
(delete-file path)
