package ops

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/ladle/ladle/internal/format/timestamp"
	"github.com/ladle/ladle/internal/service/wire"
)

// GraphTimesRequest has some times, in any format that a sample accepts.
type GraphTimesRequest struct {
	GraphRef
	Times     wire.IntsOrTexts
	DateOrder string
}

// GraphTimesReply has those times as they are stored, which is what a sample's seed_time takes.
type GraphTimesReply struct {
	Times []int64 `json:"times"`
}

// GraphTimes lets a loader read its seeds' times once, and not for each batch.
func GraphTimes(_ context.Context, call *Call, req GraphTimesRequest) (*GraphTimesReply, error) {
	g, release, err := req.open(call)
	if err != nil {
		return nil, err
	}
	defer release()
	times, err := parseTimes(clockOf(g), req.Times, req.DateOrder)
	return &GraphTimesReply{orEmpty(times)}, err
}

// parseTimes returns seed times as they are stored.
func parseTimes(clock timestamp.Clock, given wire.IntsOrTexts, dateOrder string) ([]int64, error) {
	times, whole := wholeNumbers(given)
	stored, err := findStored(times, whole, clock)
	if err != nil {
		return nil, invalid("the seed time: %v", err)
	}

	var converted []int64
	if given.Ints != nil {
		converted, err = timestamp.ConvertAll(without(given.Ints, stored), timestamp.Order(dateOrder), clock)
	} else {
		converted, err = timestamp.ParseAll(without(given.Texts, stored), timestamp.Order(dateOrder), clock)
	}
	if err != nil {
		return nil, invalid("the seed time: %v", err)
	}
	for i := range times {
		if !stored[i] {
			times[i] = converted[0]
			converted = converted[1:]
		}
	}
	return times, nil
}

// wholeNumbers reports which items are integers, and returns their values.
func wholeNumbers(given wire.IntsOrTexts) (numbers []int64, whole []bool) {
	numbers = make([]int64, given.Len())
	whole = make([]bool, given.Len())
	for i, n := range given.Ints {
		numbers[i], whole[i] = n, true
	}
	for i, text := range given.Texts {
		n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
		numbers[i], whole[i] = n, err == nil
	}
	return numbers, whole
}

// without returns the items that are not marked.
func without[T any](items []T, marked []bool) []T {
	rest := make([]T, 0, len(items))
	for i, item := range items {
		if !marked[i] {
			rest = append(rest, item)
		}
	}
	return rest
}

// from1973 is the number of nanoseconds that is out of range in every coarser unit.
const from1973 = 1e17

// findStored reports which numbers are already nanoseconds, as a reply gives them. Numbers from from1973 on can
// mean nothing else. In a graph with earlier times, smaller numbers are taken as nanoseconds too if any of them is
// out of range in the graph's unit.
func findStored(numbers []int64, whole []bool, clock timestamp.Clock) ([]bool, error) {
	stored := make([]bool, len(numbers))
	if clock.Unit == timestamp.Plain {
		return stored, nil
	}
	// A tick is the nanoseconds in the unit. Milliseconds that are given in error stay below each limit.
	unit := map[timestamp.Unit]struct{ tick, limit int64 }{
		timestamp.Date: {1e9, 1e13}, timestamp.Seconds: {1e9, 1e13}, "ms": {1e6, 1e13}, "us": {1e3, 1e16}, "ns": {1, from1973},
	}[clock.Unit]
	within := func(n, limit int64) bool { return -limit < n && n < limit }
	allStored := false
	for i, n := range numbers {
		allStored = allStored || clock.First < from1973 && whole[i] && !within(n, unit.limit)
	}
	for i, n := range numbers {
		switch {
		case !whole[i] || within(n, from1973) && !allStored:
		case within(n, unit.limit) && n%unit.tick != 0 && clock.Last >= from1973:
			return nil, fmt.Errorf("%d could be in the graph's unit, or in nanoseconds as others of these times are: write it as a date", n)
		default:
			stored[i] = true
		}
	}
	return stored, nil
}
