package ops

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/internal/format/timestamp"
)

// GraphTimesRequest has some times, spelled as a sample takes them.
type GraphTimesRequest struct {
	GraphRef
	Times     []string
	DateOrder string
}

// GraphTimesReply has them as a sample's seed_time takes them.
type GraphTimesReply struct {
	Times []int64 `json:"times"`
}

// GraphTimes lets a loader read its seeds' times once, and not for each batch.
func GraphTimes(ctx context.Context, call *Call, req GraphTimesRequest) (*GraphTimesReply, error) {
	g, release, err := req.open(ctx, call)
	if err != nil {
		return nil, err
	}
	defer release()
	times, err := parseTimes(g, req.Times, req.DateOrder)
	return &GraphTimesReply{orEmpty(times)}, err
}

func parseTimes(g *graph.Graph, texts []string, dateOrder string) (times []int64, err error) {
	clock := clockOf(g)
	if texts, err = respellStored(texts, clock); err == nil {
		times, err = timestamp.ParseAll(texts, timestamp.Order(dateOrder), clock)
	}
	if err != nil {
		return nil, invalid("the seed time: %v", err)
	}
	return times, nil
}

// from1973 is the number of nanoseconds that is out of range in every coarser unit.
const from1973 = 1e17

// respellStored turns the nanoseconds of a reply into dates. From 1973 on they can mean nothing else.
// A graph that has earlier times takes smaller numbers so too, if one of those given is out of range
// in the graph's unit.
func respellStored(texts []string, clock timestamp.Clock) ([]string, error) {
	if clock.Unit == timestamp.Plain {
		return texts, nil
	}
	// A tick is the nanoseconds in the unit. Milliseconds that are given in error stay below each limit.
	unit := map[timestamp.Unit]struct{ tick, limit int64 }{
		timestamp.Date: {1e9, 1e13}, timestamp.Seconds: {1e9, 1e13}, "ms": {1e6, 1e13}, "us": {1e3, 1e16}, "ns": {1, from1973},
	}[clock.Unit]
	within := func(n, limit int64) bool { return -limit < n && n < limit }
	numbers, whole := make([]int64, len(texts)), make([]bool, len(texts))
	allStored := false
	for i, text := range texts {
		n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
		numbers[i], whole[i] = n, err == nil
		allStored = allStored || clock.First < from1973 && whole[i] && !within(n, unit.limit)
	}
	texts = slices.Clone(texts)
	for i, n := range numbers {
		switch {
		case !whole[i] || within(n, from1973) && !allStored:
		case within(n, unit.limit) && n%unit.tick != 0 && clock.Last >= from1973:
			return nil, fmt.Errorf("%d could be in the graph's unit, or in nanoseconds as others of these times are: write it as a date", n)
		default:
			texts[i] = SpellTime(n, string(timestamp.Date))
		}
	}
	return texts, nil
}
