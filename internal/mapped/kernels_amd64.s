//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// func gather(a *Array, index []int64, f, g Field, outF, outG []int64) int
// The same as gatherGo, which the compiler cannot keep in registers.
TEXT ·gather(SB), NOSPLIT, $0-120
	MOVQ a+0(FP), R8
	MOVQ index_base+8(FP), SI
	MOVQ Array_pages(R8), R9
	MOVQ Array_shift(R8), CX
	MOVQ f_offset+32(FP), R10
	MOVQ g_offset+48(FP), R11
	MOVQ outF_base+64(FP), R12
	MOVQ outG_base+88(FP), R13
	XORQ DI, DI
	JMP  test

loop:
	MOVQ  (SI)(DI*8), AX
	CMPQ  AX, Array_length(R8)
	JAE   done
	MOVQ  AX, BX
	SHRQ  CX, BX
	MOVQ  (R9)(BX*8), BX
	TESTQ BX, BX
	JZ    done
	ANDQ  Array_mask(R8), AX
	IMULQ Array_stride(R8), AX
	ADDQ  AX, BX
	MOVQ  (BX)(R10*1), AX
	MOVQ  (BX)(R11*1), DX
	ANDQ  f_mask+40(FP), AX
	ANDQ  g_mask+56(FP), DX
	MOVQ  AX, (R12)(DI*8)
	MOVQ  DX, (R13)(DI*8)
	INCQ  DI

test:
	CMPQ DI, index_len+16(FP)
	JLT  loop

done:
	MOVQ DI, ret+112(FP)
	RET

// func prefetchRecords(a *Array, index []int64)
TEXT ·prefetchRecords(SB), NOSPLIT, $0-32
	MOVQ a+0(FP), R8
	MOVQ index_base+8(FP), SI
	MOVQ index_len+16(FP), DX
	MOVQ Array_pages(R8), R9
	MOVQ Array_shift(R8), CX
	MOVQ Array_mask(R8), R10
	MOVQ Array_stride(R8), R11
	MOVQ Array_length(R8), R12
	XORQ DI, DI
	JMP  test

loop:
	MOVQ  (SI)(DI*8), AX
	INCQ  DI
	CMPQ  AX, R12
	JAE   test
	MOVQ  AX, BX
	SHRQ  CX, BX
	ANDQ  R10, AX
	IMULQ R11, AX

	// An untouched page is nil, and a prefetch never faults.
	ADDQ       (R9)(BX*8), AX
	PREFETCHT0 (AX)

	// The eight-byte load of its last field may reach the next cache line.
	PREFETCHT0 3(AX)(R11*1)

test:
	CMPQ DI, DX
	JLT  loop
	RET

// func PrefetchWords(table []uint32, index []int64)
TEXT ·PrefetchWords(SB), NOSPLIT, $0-48
	MOVQ table_base+0(FP), R8
	MOVQ index_base+24(FP), SI
	MOVQ index_len+32(FP), DX
	XORQ DI, DI
	JMP  test

loop:
	MOVQ       (SI)(DI*8), AX
	PREFETCHT0 (R8)(AX*4)
	INCQ       DI

test:
	CMPQ DI, DX
	JLT  loop
	RET
