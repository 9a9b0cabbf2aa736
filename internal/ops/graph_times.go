package ops

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/internal/stamp"
	"github.com/ladle/ladle/store"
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
func GraphTimes(ctx context.Context, db *store.DB, req GraphTimesRequest) (*GraphTimesReply, error) {
	g, release, err := req.open(ctx, db)
	if err != nil {
		return nil, err
	}
	defer release()
	times, err := parseTimes(g, req.Times, req.DateOrder)
	return &GraphTimesReply{times}, err
}

func parseTimes(g *graph.Graph, texts []string, dateOrder string) ([]int64, error) {
	clock := clockOf(g)
	times, err := stamp.ParseAll(respellStored(texts, clock), stamp.Order(dateOrder), clock)
	if err != nil {
		return nil, invalid("the seed time: %v", err)
	}
	return times, nil
}

// respellStored turns the nanoseconds of a reply into dates. From 1973 on they are out of range in
// every coarser unit, so they can mean nothing else. A graph that has earlier times takes smaller
// numbers so too, if one of those given is out of range in the graph's unit.
func respellStored(texts []string, clock stamp.Clock) []string {
	if clock.Unit == stamp.Plain {
		return texts
	}
	const from1973 = 1e17
	// Milliseconds that are given in error stay below the least of these.
	outOfRange := map[stamp.Unit]int64{stamp.Date: 1e13, stamp.Seconds: 1e13, "ms": 1e13, "us": 1e16, "ns": from1973}[clock.Unit]
	numbers, whole := make([]int64, len(texts)), make([]bool, len(texts))
	early, beyond := clock.First < from1973, false
	for i, text := range texts {
		n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
		numbers[i], whole[i] = n, err == nil
		beyond = beyond || whole[i] && (n >= outOfRange || n <= -outOfRange)
	}
	texts = slices.Clone(texts)
	for i, n := range numbers {
		if whole[i] && (n >= from1973 || n <= -from1973 || early && beyond) {
			texts[i] = SpellTime(n, string(stamp.Date))
		}
	}
	return texts
}
