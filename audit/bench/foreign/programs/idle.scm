;; Drops `size` pairs, sleeps for up to 3 s, and says how much more RSS it has than at the start.
(define (rss-bytes)
  (call-with-input-file "/proc/self/statm"
    (lambda (port) (read port) (* 4096 (read port)))))

(define (main size)
  (let ((before (rss-bytes))
        (kept (make-vector (+ 1 (quotient size 1000)) #f)))
    (do ((i 0 (+ i 1))) ((= i (vector-length kept)))
      (vector-set! kept i (iota 1000)))
    (vector-fill! kept #f)
    (usleep (min 3000000 size))
    (format #t "metric rss_growth_bytes ~a~%" (max 0 (- (rss-bytes) before)))))

(main (string->number (cadr (command-line))))
