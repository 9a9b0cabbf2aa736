//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// func drawCommon(d *picker, h *hop, nodes []int32) int
// The constants are those of rng.Derive and rng.Stream.
TEXT ·drawCommon(SB), NOSPLIT, $0-48
	MOVQ d+0(FP), R8
	MOVQ $0, ret+40(FP)
	MOVQ $0xa0761d6478bd642f, R14
	MOVQ $0xe7037ed1a0b428db, R15

node:
	MOVQ    ret+40(FP), AX
	CMPQ    AX, nodes_len+24(FP)
	JGE     done
	MOVQ    nodes_base+16(FP), BX
	MOVLQSX (BX)(AX*4), AX
	MOVQ    h+8(FP), DX

	// DI and SI are the ends of the node's ranges of Edge and Col. CX counts up to zero from minus their length.
	MOVQ hop_offsets(DX), BX
	MOVQ (BX)(AX*8), CX
	MOVQ 8(BX)(AX*8), BX
	SUBQ BX, CX
	MOVQ hop_out(DX), SI
	MOVQ EdgeSet_Edge(SI), DI
	MOVQ EdgeSet_Col(SI), SI
	LEAQ (DI)(BX*8), DI
	LEAQ (SI)(BX*8), SI

	// R9 is the column's start, R10 its degree, and R11 the node's place.
	MOVQ hop_columns(DX), BX
	MOVQ columns_lo(BX), R9
	MOVQ columns_hi(BX), R10
	MOVQ (R9)(AX*8), R9
	MOVQ (R10)(AX*8), R10
	SUBQ R9, R10
	MOVQ hop_first(DX), R11
	ADDQ AX, R11

	// R10 becomes the top of Floyd's method, which is zero if the column is taken whole.
	MOVQ R10, BX
	ADDQ CX, R10
	JZ   whole
	CMPQ BX, $const_markedRanks
	JA   done

	// R12 is the node's mark. One that would wrap is left to drawSubset.
	MOVWLZX picker_mark(R8), R12
	INCW    R12
	JZ      done
	MOVW    R12, picker_mark(R8)

	// R13 is the node's stream.
	LEAQ  1(R11), R13
	MOVQ  $0x9e3779b97f4a7c15, AX
	IMULQ AX, R13
	ADDQ  hop_seed(DX), R13
	MOVQ  R13, AX
	SHRQ  $30, AX
	XORQ  AX, R13
	MOVQ  $0xbf58476d1ce4e5b9, AX
	IMULQ AX, R13
	MOVQ  R13, AX
	SHRQ  $27, AX
	XORQ  AX, R13
	MOVQ  $0x94d049bb133111eb, AX
	IMULQ AX, R13
	MOVQ  R13, AX
	SHRQ  $31, AX
	XORQ  AX, R13

subset:
	// DX is a rank from 0 to top.
	ADDQ R14, R13
	MOVQ R13, AX
	XORQ R15, AX
	MULQ R13
	XORQ DX, AX
	LEAQ 1(R10), BX
	MULQ BX
	CMPQ AX, BX
	JB   done           // Below might reject this number

	// Take top instead if the rank is marked.
	MOVWLZX picker_marks(R8)(DX*2), AX
	MOVW    AX, picker_marks(R8)(R10*2)
	MOVW    R12, picker_marks(R8)(DX*2)
	CMPL    AX, R12
	CMOVQEQ R10, DX
	ADDQ    R9, DX
	MOVQ    DX, (DI)(CX*8)
	MOVQ    R11, (SI)(CX*8)
	MOVQ    BX, R10
	INCQ    CX
	JNZ     subset
	INCQ    ret+40(FP)
	JMP     node

whole:
	MOVQ R9, (DI)(CX*8)
	MOVQ R11, (SI)(CX*8)
	INCQ R9
	INCQ CX
	JNZ  whole
	INCQ ret+40(FP)
	JMP  node

done:
	RET

// AHEAD is how many labels are on their way from memory.
#define AHEAD 64

// func labelDense(dense []uint32, base uint32, rows, nodes []int64, n int) int
TEXT ·labelDense(SB), NOSPLIT, $0-96
	MOVQ dense_base+0(FP), R8
	MOVQ dense_len+8(FP), R9
	MOVL base+24(FP), R10
	MOVQ rows_base+32(FP), SI
	MOVQ rows_len+40(FP), R11
	MOVQ nodes_base+56(FP), DI
	MOVQ nodes_len+64(FP), R12
	MOVQ n+80(FP), CX
	LEAQ (SI)(R11*8), R11
	JMP  test
	PCALIGN $32

loop:
	// Prefetch the label of a later row, if there is one.
	LEAQ       (8*AHEAD)(SI), AX
	CMPQ       AX, R11
	CMOVQCC    SI, AX
	MOVQ       (AX), AX
	PREFETCHT0 (R8)(AX*4)

	MOVQ (SI), AX
	CMPQ AX, R9
	JAE  outOfRange
	CMPQ CX, R12
	JAE  outOfRange
	MOVQ AX, (DI)(CX*8)

	// The subtraction borrows if the node is new.
	MOVL    (R8)(AX*4), BX
	SUBL    R10, BX
	CMOVLCS CX, BX
	ADCQ    $0, CX
	MOVQ    BX, (SI)
	ADDL    R10, BX
	MOVL    BX, (R8)(AX*4)
	ADDQ    $8, SI

test:
	CMPQ SI, R11
	JCS  loop
	MOVQ CX, ret+88(FP)
	RET

outOfRange:
	MOVQ $-1, ret+88(FP)
	RET
