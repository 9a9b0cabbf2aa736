package timestamp

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Range returns the stored range of a column's bare numbers, which must have passed [Column.Converter] for the unit.
func (c *Column) Range(unit Unit) Clock {
	if !c.lowest.seen {
		return Clock{Unit: unit, Last: -1}
	}
	return Clock{unit, c.lowest.times(unit.scale()), c.highest.times(unit.scale())}
}

// instants reports whether there are times and all look like instants from 1973 on. It returns the unit that they
// count, which for Plain their size suggests, and the start of 1973 as it is stored.
func (c Clock) instants() (unit Unit, from int64, ok bool) {
	if c.First > c.Last {
		return c.Unit, 0, false
	}
	if c.Unit != Plain {
		return c.Unit, unixFrom * billion, c.First >= unixFrom*billion
	}
	for _, unit := range [...]Unit{Seconds, Millis, Micros, Nanos} {
		if each := billion / unit.scale(); c.First/each >= unixFrom && c.Last/each < unixBelow {
			return unit, unixFrom * each, true
		}
	}
	return Plain, 0, false
}

func (c Clock) formatRange() string {
	unit := c.Unit
	if unit != Plain {
		unit = Date
	}
	return fmt.Sprintf("from %s to %s", Append(nil, c.First, unit), Append(nil, c.Last, unit))
}

// A Peer is other times that a column's will be compared with when sampling.
type Peer struct {
	Clock
	Name   string // as in "the graph's times"
	Stored bool   // so that its unit is final
	// Confirmed says that the user has named the unit that its plain integers look like.
	Confirmed bool
}

// CheckScale refuses bare numbers that land before 1973 beside a peer whose times all look like later instants, since
// they would pass for the past of every seed. named is the unit that the user gave, if any; the peer's own confirms
// the numbers. Then, and where no unit can be given, there is a note instead. The column must have passed
// [Column.Converter].
func (c *Column) CheckScale(peer Peer, named Unit) (note string, err error) {
	own := c.Range(cmp.Or(named, peer.Unit))
	if own.First > own.Last || peer.First > peer.Last {
		return "", nil
	}
	lowest := example{c.lowest.String(), c.lowest.at}
	others := peer.Name + " are " + peer.formatRange()
	final := peer.Unit == Plain && peer.Stored
	unit, from, isInstants := peer.instants()
	early := isInstants && own.First < from
	_, ownFrom, ok := own.instants()
	late := ok && peer.Last < ownFrom && peer.Last < own.First/10 // which no counter does in one step
	if final && (early || late) {
		fault := "seems to be on another scale: " + others + ", and plain integers are compared as they are"
		if isInstants && !peer.Confirmed {
			return "", c.refuse(lowest, fmt.Sprintf("%s; convert it, or pass ‹time_unit=%s› to confirm it", fault, unit))
		}
		return c.refuse(lowest, fault).Error(), nil
	}
	if !early {
		return "", nil
	}
	if unit == Date {
		unit = Seconds
	}
	if peer.Unit == Plain {
		return "", c.refuse(lowest, fmt.Sprintf("seems to be on another scale: %s, like Unix time; write all on one scale, or pass ‹time_unit=%s› to confirm it", others, unit))
	}
	day := time.Unix(0, own.First).UTC().Format(time.DateOnly)
	fault := fmt.Sprintf("in the unit %s is on %s, but %s", own.Unit, day, others)
	if named != Plain && named.scale() == unit.scale() {
		return c.refuse(lowest, fault).Error(), nil
	}
	return "", c.refuse(lowest, fmt.Sprintf("%s; write a date, or say with ‹time_unit› what it counts (only ‹time_unit=%s› confirms so early a time)", fault, unit))
}

// unlikeUnix ends a sentence about a Plain clock that is not likeUnix.
func (c Clock) unlikeUnix() string {
	const fault = "the graph's times are plain integers that do not look like Unix seconds"
	switch {
	case c.First > c.Last:
		return fault
	case c.First < unixFrom:
		return fmt.Sprintf("%s (the earliest is %d)", fault, c.First)
	}
	return fmt.Sprintf("%s (the latest is %d)", fault, c.Last)
}

// checkSeeds refuses bare numbers that all look like the clock's instants in another unit, or like dates such as
// 20240131. They would see all of the graph or none of it. Numbers that are merely early or late pass.
func (c *Column) checkSeeds(clock Clock) error {
	own := c.Range(clock.Unit)
	unit, from, ok := Clock{clock.Unit, clock.Last, clock.Last}.instants()
	if !ok || clock.First > clock.Last || own.First > own.Last || c.date.seen() {
		return nil
	}
	refuse := func(cause string) error {
		return c.refuse(example{c.lowest.String(), c.lowest.at},
			fmt.Sprintf("is on another scale than the graph's times, which are %s: %s", clock.formatRange(), cause))
	}
	if unit == Date {
		unit = Seconds
	}
	// A graph that starts before 1973 may count from zero, and then any early seed makes sense.
	start := clock.First
	if start < from {
		start = clock.Last
	}
	early := own.Last < clock.First/10 && clock.First >= from
	late := own.First/10 > clock.Last && (own.First != own.Last || !isRound(c.lowest.whole))
	if early && c.lowest.whole >= 1900_01_01 && c.highest.whole <= 2100_12_31 {
		return refuse("it looks like a date, which needs dashes, as in 2024-01-31")
	}
	for _, step := range []struct {
		factor float64
		name   string
	}{{1e3, "1,000"}, {1e6, "a million"}, {1e9, "a billion"}} {
		factor, side := step.factor, "small"
		if late {
			factor, side = 1/factor, "large"
		}
		if (early || late) && float64(own.First)*factor >= float64(start)/2 && float64(own.Last)*factor <= 2*float64(clock.Last) {
			return refuse(fmt.Sprintf("it is about %s times too %s for Unix time in the unit %s", step.name, side, unit))
		}
	}
	return nil
}

// isRound reports a number that a program may use for the end of time, such as 1e18 or 1<<62, or one less.
func isRound(n int64) bool {
	for _, v := range []uint64{uint64(n), uint64(n) + 1} {
		if v&(v-1) == 0 || len(strings.TrimRight(strconv.FormatUint(v, 10), "0")) == 1 {
			return true
		}
	}
	return false
}
