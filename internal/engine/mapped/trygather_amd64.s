//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// func findAddresses(a *Array, index []int64, length, places uint64, out []int64) (all bool)
TEXT ·findAddresses(SB), NOSPLIT, $0-73
	MOVQ a+0(FP), R8
	MOVQ records_pages(R8), R9
	MOVQ records_shift(R8), CX
	MOVQ records_mask(R8), R10
	MOVQ records_stride(R8), R11
	MOVQ index_base+8(FP), SI
	MOVQ index_len+16(FP), DX
	MOVQ length+32(FP), R13
	MOVQ places+40(FP), R8
	MOVQ out_base+48(FP), R12
	MOVB $1, all+72(FP)
	XORQ DI, DI
	JMP  test

skip:
	MOVB $0, all+72(FP)
	MOVQ (SI)(DI*8), AX
	BTSQ $63, AX
	JMP  store
	PCALIGN $32

loop:
	MOVQ  (SI)(DI*8), AX
	CMPQ  AX, R13
	JAE   skip
	MOVQ  AX, BX
	SHRQ  CX, BX
	MOVQ  (R9)(BX*8), BX
	TESTQ BX, BX
	JZ    skip
	ANDQ  R10, AX
	CMPQ  AX, R8
	JAE   skip
	IMULQ R11, AX
	ADDQ  BX, AX

store:
	MOVQ AX, (R12)(DI*8)
	INCQ DI

test:
	CMPQ DI, DX
	JLT  loop
	RET

// AHEAD is how many records are on their way from memory.
#define AHEAD 64

// PREFETCH starts loading the record at AX. The eight-byte load of g may reach the next cache line.
#define PREFETCH \
	PREFETCHT0 (AX)         \
	PREFETCHT0 7(AX)(R11*1)

// READ reads record DI, and moves on.
#define READ(next) \
	MOVQ  (R13)(DI*8), BX \
	TESTQ BX, BX          \
	JS    next            \
	MOVQ  (BX)(R10*1), AX \
	MOVQ  (BX)(R11*1), BX \
	ANDQ  R8, AX          \
	ANDQ  R9, BX          \
	MOVQ  AX, (R12)(DI*8) \
	MOVQ  BX, (R13)(DI*8) \
next:                     \
	INCQ  DI

// func readAddresses(f, g Field, outF, outG []int64)
TEXT ·readAddresses(SB), NOSPLIT, $0-80
	MOVQ f_offset+0(FP), R10
	MOVQ f_mask+8(FP), R8
	MOVQ g_offset+16(FP), R11
	MOVQ g_mask+24(FP), R9
	MOVQ outF_base+32(FP), R12
	MOVQ outG_base+56(FP), R13
	MOVQ outG_len+64(FP), DX
	LEAQ -AHEAD(DX), CX
	XORQ DI, DI
	JMP  firstTest

first:
	MOVQ (R13)(DI*8), AX
	PREFETCH
	INCQ DI

firstTest:
	CMPQ DI, DX
	JGE  started
	CMPQ DI, $AHEAD
	JLT  first

started:
	XORQ DI, DI
	JMP  middleTest
	PCALIGN $32

middle:
	MOVQ (8*AHEAD)(R13)(DI*8), AX
	PREFETCH
	READ(middleNext)

middleTest:
	CMPQ DI, CX
	JLT  middle
	JMP  lastTest

last:
	READ(lastNext)

lastTest:
	CMPQ DI, DX
	JLT  last
	RET
