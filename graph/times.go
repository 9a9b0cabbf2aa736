package graph

import "math"

// A timeArray is a timesSpec, readable in place. The zero value is an absent one.
type timeArray struct {
	array
	first, last int64
	step        uint64
}

func (o *arrayOpener) openTimes(spec *timesSpec, records int64) timeArray {
	if !o.expect(spec != nil && spec.Step > 0, "times") {
		return timeArray{}
	}
	return timeArray{array: o.open("times", &spec.Steps, 1, records), first: spec.First, last: spec.Last, step: spec.Step}
}

func (t timeArray) decode(steps int64) int64 { return t.first + steps*int64(t.step) }

func (t timeArray) at(i int64) int64 { return t.decode(t.array.at(i)) }

// appendTo appends n times to dst, unless the array is absent.
func (t timeArray) appendTo(dst []int64, first, n int64) []int64 {
	from := len(dst)
	dst = t.array.appendTo(dst, 0, first, n)
	for i := from; i < len(dst); i++ {
		dst[i] = t.decode(dst[i])
	}
	return dst
}

// A cutoff covers the times up to at, inclusive. If none is set, it covers no time.
type cutoff struct {
	at   int64
	none bool
}

func (c cutoff) covers(t int64) bool { return !c.none && t <= c.at }

// less moves the cutoff back by span, without overflowing.
func (c cutoff) less(span int64) cutoff {
	return cutoff{at: c.at - span, none: c.none || c.at < math.MinInt64+span}
}

// cut moves each hi[i] back to the first time from lo[i] on that is later than
// cutoffs[batch[i]]. limits is scratch, and is returned for the next call.
func (t timeArray) cut(lo, hi, batch []int64, cutoffs []cutoff, limits []uint64) []uint64 {
	limits = resize(limits[:0], len(lo))
	var limit uint64
	var none bool
	for i, b := range batch {
		if i == 0 || b != batch[i-1] {
			limit, none = uint64(cutoffs[b].at-t.first)/t.step, !cutoffs[b].covers(t.first)
		}
		limits[i] = limit
		if none {
			hi[i] = lo[i]
		}
	}
	t.Search(t.fields[0], lo, hi, limits)
	return limits
}

// A timeRange finds the coarsest steps that hold some times exactly. Dates in
// nanoseconds then take two bytes each, not eight.
type timeRange struct {
	seen        bool
	first, last int64
	step        uint64
}

func (r *timeRange) add(times []int64) {
	if !r.seen && len(times) > 0 {
		*r = timeRange{seen: true, first: times[0], last: times[0]}
	}
	for _, t := range times {
		if r.step != 1 {
			for gap := uint64(max(t, r.first) - min(t, r.first)); gap != 0; {
				r.step, gap = gap, r.step%gap
			}
		}
		r.first, r.last = min(r.first, t), max(r.last, t)
	}
}

// A timeWriter writes times that lie within a timeRange.
type timeWriter struct {
	*arrayWriter
	spec timesSpec
}

func (c *chunkWriter) times(records int64, r timeRange) *timeWriter {
	spec := timesSpec{First: r.first, Last: r.last, Step: max(r.step, 1)}
	return &timeWriter{arrayWriter: c.array(records, uint64(r.last-r.first)/spec.Step), spec: spec}
}

func (w *timeWriter) addAll(times []int64) {
	for _, t := range times {
		w.add(uint64(t-w.spec.First) / w.spec.Step)
	}
}

// finish returns nil for a nil writer.
func (w *timeWriter) finish() *timesSpec {
	if w == nil {
		return nil
	}
	spec := w.spec
	spec.Steps = *w.arrayWriter.finish()
	return &spec
}
