; TinyRAM V=2.000 M=vn W=16 K=16
; Answers the nth Fibonacci number, modulo 2^16. The public tape holds n.

        read  r0, 0
        mov   r2, 1             ; r1 and r2 are two numbers in a row
_next:  sub   r0, r0, 1
        cjmp  _done             ; it borrowed, so r0 was 0
        add   r3, r1, r2
        mov   r1, r2
        mov   r2, r3
        jmp   _next
_done:  answer r1
