// Package replay is a prioritized replay buffer that keeps every acknowledged write through
// a crash, and may be larger than memory.
//
// [Create] stores an empty buffer with named fields. A [Buffer] adds rows, draws batches and
// updates priorities; a [View] draws from any kept version. Rows are read in place from the
// file, and only the priorities and their tree are held in memory.
//
// The easiest ways to get hurt:
//   - A buffer keeps only its tagged and recent versions. Tag a version to draw from it later.
//   - With [Options.Buffered], a crash loses the writes since the last flush.
//   - One seed gives one batch, so a loop passes a new seed, such as its step, to each draw.
//   - A draw overwrites the [Batch] that it is given.
package replay
