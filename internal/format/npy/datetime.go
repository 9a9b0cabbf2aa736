package npy

import (
	"fmt"
	"math"
	"time"
)

// NaT is the element of a datetime64 array that stands for no time.
const NaT = math.MinInt64

// Instants returns the function that gives the time which an element of a [Datetime] type stands for. That reports
// false for [NaT], and may do so for an element that is thousands of years from 1970.
func (d DType) Instants() (func(element int64) (time.Time, bool), error) {
	within := func(limit int64, instant func(int64) time.Time) func(int64) (time.Time, bool) {
		return func(v int64) (time.Time, bool) {
			if v < -limit || v > limit {
				return time.Time{}, false
			}
			return instant(v), true
		}
	}
	if months := map[string]int{"Y": 12, "M": 1}[d.Unit]; months != 0 {
		return within(1<<20, func(v int64) time.Time { return time.Unix(0, 0).UTC().AddDate(0, int(v)*months, 0) }), nil
	}
	if seconds := map[string]int64{"W": 7 * 86400, "D": 86400, "h": 3600, "m": 60, "s": 1}[d.Unit]; seconds != 0 {
		return within(1<<40, func(v int64) time.Time { return time.Unix(v*seconds, 0) }), nil
	}
	if perSecond := map[string]int64{"ms": 1e3, "us": 1e6, "ns": 1e9}[d.Unit]; perSecond != 0 {
		return within(math.MaxInt64, func(v int64) time.Time { return time.Unix(v/perSecond, v%perSecond*(1e9/perSecond)) }), nil
	}
	return nil, fmt.Errorf("the datetime64 unit %q is not supported; convert the array with astype('datetime64[ns]')", d.Unit)
}
