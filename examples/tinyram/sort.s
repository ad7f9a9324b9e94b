; TinyRAM V=2.000 M=vn W=16 K=16
; Sorts the secret tape by insertion, and answers its median: for an even count, the upper of the two.

        mov     r0, _list       ; r0 is the end of the list
_read:  read    r1, 1
        cjmp    _median
        mov     r2, r0          ; r2 is the hole that r1 will fill
        add     r0, r0, 2
_sink:  cmpe    r2, _list
        cjmp    _place
        sub     r3, r2, 2
        load.w  r4, r3
        cmpa    r4, r1
        cnjmp   _place
        store.w r2, r4
        mov     r2, r3
        jmp     _sink
_place: store.w r2, r1
        jmp     _read

_median:
        sub     r0, r0, _list
        shr     r0, r0, 1
        add     r0, r0, _list
        load.w  r0, r0          ; an odd address is rounded down
        answer  r0
_list:
