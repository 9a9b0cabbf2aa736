//go:build !purego

#include "textflag.h"

// WORDS adds the word at an offset of each block to its checksum.
#define WORDS(off) \
	CRC32Q off(SI), AX         \
	CRC32Q (4096+off)(SI), BX  \
	CRC32Q (8192+off)(SI), CX  \
	CRC32Q (12288+off)(SI), DX

// func updateFourSSE42(sums *[4]uint32, blocks *[4 * diskPageBytes]byte)
TEXT ·updateFourSSE42(SB), NOSPLIT, $0-16
	MOVQ sums+0(FP), DI
	MOVQ blocks+8(FP), SI
	MOVL (DI), AX
	MOVL 4(DI), BX
	MOVL 8(DI), CX
	MOVL 12(DI), DX
	NOTL AX
	NOTL BX
	NOTL CX
	NOTL DX
	LEAQ 4096(SI), R8
	LEAQ 16384(SI), R9

line:
	// A prefetch never faults, so it may pass the end of the data.
	PREFETCHT0 (R9)
	PREFETCHT0 64(R9)
	PREFETCHT0 128(R9)
	PREFETCHT0 192(R9)
	ADDQ       $256, R9
	WORDS(0)
	WORDS(8)
	WORDS(16)
	WORDS(24)
	WORDS(32)
	WORDS(40)
	WORDS(48)
	WORDS(56)
	ADDQ       $64, SI
	CMPQ       SI, R8
	JNE        line

	NOTL AX
	NOTL BX
	NOTL CX
	NOTL DX
	MOVL AX, (DI)
	MOVL BX, 4(DI)
	MOVL CX, 8(DI)
	MOVL DX, 12(DI)
	RET
