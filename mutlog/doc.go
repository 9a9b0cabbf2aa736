// Package mutlog keeps dicts and lists in a Ladle file, with a record of how they
// came to be.
//
// Revision 0 of a [Dict] or [List] is the content that it was created with, or
// that of another one which it was derived from. Each record adds one. Any revision
// can be reproduced, and a rollback is one more record, so no number is reused.
//
// One that is opened from a snapshot only reads, and is safe for concurrent use.
// One that is opened from a transaction also writes, and reads its own writes.
// [Dict.Set] and [List.Append] read nothing, so they never conflict with other
// commits. Every other call counts as a read.
//
// A value is nil, a bool, an int64, a uint64, a float64, a string, a []byte, a
// []any or a [Map], and comes back exactly as it went in. Other integers, floats,
// slices, arrays, pointers and maps with text keys are converted to those, a Go map
// in order of key. Values are copied both ways.
//
// The easiest ways to get hurt:
//   - A Dict or List works only while its snapshot or transaction is open.
//   - gc may discard the revisions before the oldest version that it keeps.
package mutlog
