//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// An Array starts with its records, so their offsets serve for it too.

// func gather(a *Array, index []int64, f, g Field, outF, outG []int64) int
// The same as gatherGo, which the compiler cannot keep in registers.
TEXT ·gather(SB), NOSPLIT, $0-120
	MOVQ a+0(FP), R8
	MOVQ index_base+8(FP), SI
	MOVQ records_pages(R8), R9
	MOVQ records_shift(R8), CX
	MOVQ f_offset+32(FP), R10
	MOVQ g_offset+48(FP), R11
	MOVQ outF_base+64(FP), R12
	MOVQ outG_base+88(FP), R13
	XORQ DI, DI
	JMP  test

loop:
	MOVQ  (SI)(DI*8), AX
	CMPQ  AX, records_length(R8)
	JAE   done
	MOVQ  AX, BX
	SHRQ  CX, BX
	MOVQ  (R9)(BX*8), BX
	TESTQ BX, BX
	JZ    done
	ANDQ  records_mask(R8), AX
	IMULQ records_stride(R8), AX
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
	MOVQ records_pages(R8), R9
	MOVQ records_shift(R8), CX
	MOVQ records_mask(R8), R10
	MOVQ records_stride(R8), R11
	MOVQ records_length(R8), R12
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

	// A page that is not in the table is nil, and a prefetch never faults.
	ADDQ       (R9)(BX*8), AX
	PREFETCHT0 (AX)

	// The eight-byte load of its last field may reach the next cache line.
	PREFETCHT0 3(AX)(R11*1)

test:
	CMPQ DI, DX
	JLT  loop
	RET

// func PrefetchCells(table []uint64, index []int64, step int64)
TEXT ·PrefetchCells(SB), NOSPLIT, $0-56
	MOVQ table_base+0(FP), R8
	MOVQ index_base+24(FP), SI
	MOVQ index_len+32(FP), DX
	MOVQ step+48(FP), R9
	XORQ DI, DI
	JMP  test

loop:
	MOVQ       (SI)(DI*8), AX
	IMULQ      R9, AX
	PREFETCHT0 (R8)(AX*1)
	INCQ       DI

test:
	CMPQ DI, DX
	JLT  loop
	RET

// func PrefetchRows(rows [][]byte)
TEXT ·PrefetchRows(SB), NOSPLIT, $0-24
	MOVQ rows_base+0(FP), SI
	MOVQ rows_len+8(FP), DX
	MOVQ $256, R8
	JMP  test

row:
	MOVQ    (SI), AX
	MOVQ    8(SI), BX
	CMPQ    BX, R8
	CMOVQGT R8, BX
	ADDQ    AX, BX
	ANDQ    $-64, AX

line:
	PREFETCHT0 (AX)
	ADDQ       $64, AX
	CMPQ       AX, BX
	JCS        line
	ADDQ       $24, SI

test:
	DECQ DX
	JGE  row
	RET

// COPY_ROW copies DX bytes from AX to DI, and prefetches as many at BX.
#define COPY_ROW(STORE, lines, rest, last) \
	XORQ       CX, CX             \
	PREFETCHT0 -1(BX)(DX*1)       \
lines:                            \
	PREFETCHT0 (BX)(CX*1)         \
	CMPQ       CX, R12            \
	JGE        rest               \
	MOVOU      (AX)(CX*1), X0     \
	MOVOU      16(AX)(CX*1), X1   \
	MOVOU      32(AX)(CX*1), X2   \
	MOVOU      48(AX)(CX*1), X3   \
	STORE      X0, (DI)(CX*1)     \
	STORE      X1, 16(DI)(CX*1)   \
	STORE      X2, 32(DI)(CX*1)   \
	STORE      X3, 48(DI)(CX*1)   \
	ADDQ       $64, CX            \
	JMP        lines              \
rest:                             \
	CMPQ       CX, R13            \
	JGE        last               \
	MOVOU      (AX)(CX*1), X0     \
	STORE      X0, (DI)(CX*1)     \
	ADDQ       $16, CX            \
	JMP        rest               \
last:                             \
	MOVOU      (AX)(R13*1), X0    \
	STORE      X0, (DI)(R13*1)

// func copyWideRows(dst []byte, from []*byte, stride uint64, ahead int, stream bool)
TEXT ·copyWideRows(SB), NOSPLIT, $0-65
	MOVQ    dst_base+0(FP), DI
	MOVQ    from_base+24(FP), SI
	MOVQ    from_len+32(FP), R8
	MOVQ    stride+48(FP), DX
	MOVQ    ahead+56(FP), R9
	MOVBQZX stream+64(FP), R11
	LEAQ    -64(DX), R12
	LEAQ    -16(DX), R13
	XORQ    R10, R10
	JMP     test

row:
	MOVQ    (SI)(R10*8), AX
	LEAQ    (R10)(R9*1), BX
	CMPQ    BX, R8
	CMOVQGE R10, BX
	MOVQ    (SI)(BX*8), BX
	TESTQ   R11, R11
	JNZ     streaming
	COPY_ROW(MOVOU, lines1, rest1, last1)
	JMP     next

streaming:
	COPY_ROW(MOVNTO, lines2, rest2, last2)

next:
	ADDQ DX, DI
	INCQ R10

test:
	CMPQ  R10, R8
	JLT   row
	TESTQ R11, R11
	JZ    done
	SFENCE

done:
	RET
