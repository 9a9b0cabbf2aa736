package tables

import (
	"regexp"
	"slices"

	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/internal/format/timestamp"
)

// likelyTime matches the names of the time at which a row came to be, and unlikelyTime those of other times.
var (
	likelyTime   = regexp.MustCompile(`^(at|ts|t|time|timestamp|date|datetime|day|when)$|creat|signup|join|regist|order|event`)
	unlikelyTime = regexp.MustCompile(`birth|dob|born|updat|modif|delet|last|expir|end|until|ship|deliver|due`)
)

// These are in seconds. No time zone is further from UTC than widestZone.
const (
	hour       = 3600
	day        = 24 * hour
	widestZone = 14 * hour
)

// chooseTime takes the likeliest column, unless another has the same moments more finely. With only the day of each
// row, a seed at midnight would see all of that day.
func (c *candidate) chooseTime() error {
	ranked := slices.Clone(c.columns)
	slices.SortStableFunc(ranked, func(a, b *rawColumn) int { return c.timeScore(b) - c.timeScore(a) })
	if len(ranked) == 0 || c.timeScore(ranked[0]) == 0 {
		return nil
	}
	c.Time = ranked[0].name
	chosen, err := c.firstMoments(ranked[0])
	for _, column := range ranked[1:] {
		if err != nil || chosen.step < hour {
			break
		}
		var other moments
		if other, err = c.firstMoments(column); other.refines(chosen) {
			c.Time, chosen = column.name, other
		}
	}
	delete(c.Types, c.Time)
	return err
}

// timeScore prefers dates with a likely name, then any other dates, and then numbers that are called a time.
func (c *candidate) timeScore(column *rawColumn) int {
	switch name, kind := table.Squeeze(column.name), c.Types[column.name]; {
	case unlikelyTime.MatchString(name):
	case kind == Timestamp && likelyTime.MatchString(name):
		return 3
	case kind == Timestamp:
		return 2
	case kind != "" && slices.Contains([]string{"at", "ts", "time", "timestamp", "createdat"}, name) && c.samples[column.name].all(isNumber):
		return 1
	}
	return 0
}

// moments are the first rows of a column, read as times.
type moments struct {
	// seconds has the Unix time of each row that has one, with its day first and with its month first.
	seconds map[int][2]int64
	// step is the longest part of a day that divides them all.
	step int64
}

// firstMoments takes a number for Unix time, in the unit that its size suggests.
func (c *candidate) firstMoments(column *rawColumn) (moments, error) {
	m := moments{seconds: map[int][2]int64{}, step: day}
	if kind := c.Types[column.name]; kind == "" || column.skipped {
		return m, nil
	}
	var block cells
	var buf []byte
	for b := 0; b < len(c.blocks) && c.blocks[b].first < sampleSize; b++ {
		if err := c.get(&block, column.spooled[b]); err != nil {
			return m, err
		}
		for i := range min(block.n, sampleSize) {
			text, ok := block.text(i, &buf)
			if !ok {
				continue
			}
			readings, ok := unixSeconds(string(text))
			if !ok {
				continue
			}
			m.seconds[int(c.blocks[b].first)+i] = readings
			for rest := (readings[0]%day + day) % day; rest != 0; {
				m.step, rest = rest, m.step%rest
			}
		}
	}
	return m, nil
}

func unixSeconds(text string) (readings [2]int64, ok bool) {
	if d, isNumber := table.ParseDecimal([]byte(text)); isNumber {
		size, _, _, fits := d.Fixed()
		for size >= 1e10 {
			size /= 1000
		}
		return [2]int64{int64(size), int64(size)}, fits && size >= 1e8
	}
	for i, order := range []timestamp.Order{timestamp.DayFirst, timestamp.MonthFirst} {
		if times, err := timestamp.ParseAll([]string{text}, order, timestamp.Clock{Unit: timestamp.Date, Last: -1}); err == nil {
			readings[i] = times[0] / 1e9
			if !ok {
				readings[1-i] = readings[i]
			}
			ok = true
		}
	}
	return readings, ok
}

// refines reports whether m is finer than coarse, and in most rows falls on its day in some time zone.
func (m moments) refines(coarse moments) bool {
	agreeing := 0
	for row, starts := range coarse.seconds {
		own, ok := m.seconds[row]
		within := func(t int64) bool {
			return slices.ContainsFunc(starts[:], func(start int64) bool { return start-widestZone <= t && t < start+day+widestZone })
		}
		if ok && slices.ContainsFunc(own[:], within) {
			agreeing++
		}
	}
	return m.step < coarse.step && 2*agreeing > len(coarse.seconds)
}
