; Counts words in a weak map, as coroutines produce them. Common words are kept in a vocabulary;
; rare ones are interned, counted and dropped, and their entries must go with them.

(define common (+ 1 (floor (* 50000 scale))))
(define batches (+ 1 (floor (* 13000 scale))))
(define readers 1000)

(define vocabulary (vector))
(times common
       (lambda (i)
         (vector-push! vocabulary (string "word" i))
         (when (= (remainder i 64) 0) (tick))))

(define seed 1)
(define (random bound)
  (set! seed (remainder (* seed 48271) 2147483647))
  (remainder seed bound))

; A sentence has 24 common words and 8 rare ones.
(define (sentence)
  (make-coroutine
   (lambda (_)
     (times 32
            (lambda (i)
              (yield (if (< i 24) (string "word" (random common)) (string "rare" (random 1e9))))))
     #f)))

; Many readers are suspended at once, each holding the sentence that it read last.
(define counts (make-weak-map))
(define (reader _)
  (let next ((words (sentence)) (read '()))
    (let ((word (resume words)))
      (cond (word (weak-map-set! counts word (+ (weak-map-ref counts word 0) 1))
                  (next words (cons word read)))
            (else (yield)
                  (check (length read) 32)
                  (next (sentence) '()))))))

(define crowd (vector))
(times readers (lambda (i) (vector-push! crowd (make-coroutine reader))))
(times batches (lambda (i) (resume (vector-ref crowd (remainder i readers))) (tick)))

(define total 0)
(times common
       (lambda (i)
         (set! total (+ total (weak-map-ref counts (vector-ref vocabulary i) 0)))
         (when (= (remainder i 64) 0) (tick))))
(check total (* 24 batches))
