; TinyRAM V=2.000 M=vn W=16 K=16
; Answers 0 if the secret tape holds two factors above 1 of the number on the public tape, and otherwise 1.

        read   r0, 0
        read   r1, 1
        read   r2, 1
        cmpa   r1, 1
        cnjmp  _no
        cmpa   r2, 1
        cnjmp  _no
        mull   r3, r1, r2
        cjmp   _no              ; the product does not fit a word
        cmpe   r3, r0
        cnjmp  _no
        answer 0
_no:    answer 1
