package bpe

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

func sureCuts(s string) uint64 {
	if !cpu.X86.HasAVX2 {
		return cutsByWords(s)
	}
	return cutsByVectors(unsafe.StringData(s[:blockBytes+2]))
}

//go:noescape
func cutsByVectors(text *byte) uint64

// prefetch asks for each chunk's set, and unlike a load does not wait for it.
//
//go:noescape
func prefetch(batch []chunk)
