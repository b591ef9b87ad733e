#include "go_asm.h"
#include "textflag.h"

#define FILL(byte, to) MOVL $((byte)&0xff), AX; VMOVD AX, X0; VPBROADCASTB X0, to

// Bytes compare only as signed numbers, so a range is moved to begin at -128.
#define RANGE(first, last, shift, limit) FILL(0x80-first, shift); FILL(0x81+last-first, limit)
#define WITHIN(text, shift, limit, to) VPADDB shift, text, to; VPCMPGTB to, limit, to

#define SPACE Y14
#define APOSTROPHE Y13
#define LETTERS(text, to) VPOR SPACE, text, to; WITHIN(to, Y12, Y11, to)
#define VISIBLE(text, to) WITHIN(text, Y10, Y9, to)
#define DIGITS(text, to) WITHIN(text, Y8, Y7, to)

#define BEFORE Y0
#define AT Y1
#define AFTER Y2
#define WORD_ENDS Y3
#define SPACE_LEADS Y4

// CUTS is the body of cutsByWords' loop, for 32 places.
#define CUTS(offset, to) \
	VMOVDQU   offset(SI), BEFORE            \
	VMOVDQU   (offset+1)(SI), AT            \
	VMOVDQU   (offset+2)(SI), AFTER         \
	LETTERS(AT, Y5)                         \
	VPCMPEQB  APOSTROPHE, AT, Y6            \
	VPOR      Y6, Y5, Y5                    \
	VPOR      AT, Y5, Y5                    \
	LETTERS(BEFORE, Y6)                     \
	VPANDN    Y6, Y5, WORD_ENDS             \
	DIGITS(AFTER, Y5)                       \
	VISIBLE(AFTER, Y6)                      \
	VPANDN    Y6, Y5, Y5                    \
	VISIBLE(BEFORE, Y6)                     \
	VPOR      Y6, Y5, Y5                    \
	VPCMPEQB  SPACE, AT, Y6                 \
	VPAND     Y6, Y5, SPACE_LEADS           \
	VPOR      WORD_ENDS, SPACE_LEADS, Y5    \
	VPMOVMSKB Y5, to

// func cutsByVectors(text *byte) uint64
TEXT ·cutsByVectors(SB), NOSPLIT, $0-16
	FILL(' ', SPACE)
	FILL('\'', APOSTROPHE)
	RANGE('a', 'z', Y12, Y11)
	RANGE('!', '~', Y10, Y9)
	RANGE('0', '9', Y8, Y7)
	MOVQ text+0(FP), SI
	CUTS(0, AX)
	CUTS(32, BX)
	SHLQ $32, BX
	ORQ  BX, AX
	MOVQ AX, ret+8(FP)
	VZEROUPPER
	RET

// func prefetch(batch []chunk)
TEXT ·prefetch(SB), NOSPLIT, $0-24
	MOVQ batch_base+0(FP), SI
	MOVQ batch_len+8(FP), CX
	JMP  test

next:
	MOVQ       chunk_set(SI), AX
	PREFETCHT0 (AX)
	ADDQ       $chunk__size, SI

test:
	DECQ CX
	JGE  next
	RET
