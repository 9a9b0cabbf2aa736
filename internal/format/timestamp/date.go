package timestamp

import (
	"errors"
	"time"
)

const secondsPerDay = 24 * 60 * 60

// These errors continue a sentence about a time.
var (
	// ErrRange reports an instant that int64 nanoseconds cannot hold.
	ErrRange = errors.New("is outside the range of times, 1677-09-21 to 2262-04-11")

	errNoTime  = errors.New("is neither a number nor a date in a known form, such as 2024-01-31 or 2024-01-31T10:30:00Z")
	errNoDay   = errors.New("names a day that does not exist")
	errNoHour  = errors.New("names a time of day that does not exist")
	errWeekday = errors.New("names a weekday that is not that of its date")
	errZone    = errors.New("ends in an unknown zone; write Z, UTC or an offset such as +01:00")
)

// date is a date as it is written.
type date struct {
	year, month, day int
	weekday          int  // from 1 for Sunday; 0 if there is none
	swappable        bool // day and month are numbers before the year, and the first is in day
	mark             byte // between those numbers
	shortYear        bool
	seconds, nanos   int  // since midnight
	offset           int  // in seconds east of UTC
	zoned            bool // it names a zone
	anyYear          bool // it need not fit in int64 nanoseconds
}

// unix returns the date's Unix seconds, given its month and day.
func (d *date) unix(month, day int) (int64, error) {
	t := time.Date(d.year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	if month < 1 || month > 12 || t.Day() != day {
		return 0, errNoDay
	}
	if d.weekday != 0 && int(t.Weekday()) != d.weekday-1 {
		return 0, errWeekday
	}
	seconds := t.Unix() + int64(d.seconds-d.offset)
	if !d.anyYear && !(number{seconds, int64(d.nanos)}).fits(billion) {
		return 0, ErrRange
	}
	return seconds, nil
}

// part is a third of a calendar day: a number, or a month's name.
type part struct {
	value  int
	digits int // 0 for a name
}

func (p part) isName() bool  { return p.digits == 0 }
func (p part) isShort() bool { return p.digits == 1 || p.digits == 2 }

// scanDate reads a weekday, a calendar day, a time of day and a zone, of which only the day is needed. The day may be
// written:
//   - With the year first: 2024-01-31, 2024/1/31, 2024.01.31, 20240131T103000Z.
//   - With the year last: 31/01/2024, 1/31/2024, 31-01-2024, 31.01.2024.
//   - With an English month: 31 Jan 2024, 31-Jan-24, "January 31st, 2024", Wed Jan 31 10:30:00 2024.
//
// A year of two digits comes last, and means 1969 to 2068. A weekday must match the date. No time of day means
// midnight, and no zone means UTC. Leap seconds and zones that have only a name, such as EST, are refused.
func scanDate(text []byte) (d date, err error) {
	s := scanner{text}
	d.weekday = s.name(weekdays)
	if d.weekday != 0 {
		s.gap()
	}
	if s.digitsAhead() == 8 {
		d.year = s.digits(4)
		d.month = s.digits(2)
		d.day = s.digits(2)
		if !s.word("t") {
			return d, errNoTime
		}
		return d, s.finish(s.clock(&d))
	}
	var parts [3]part
	var marks [2]byte
	timed := false
	for i := range parts {
		if i > 0 {
			marks[i-1] = s.gap()
		}
		if i == 2 && parts[0].isName() && s.clockAhead() { // Jan 2 15:04:05 2006
			if err := s.clock(&d); err != nil {
				return d, err
			}
			s.gap()
			timed = true
		}
		var ok bool
		if parts[i], ok = s.part(); !ok {
			return d, errNoTime
		}
	}
	if !d.arrange(parts, marks) {
		return d, errNoTime
	}
	if timed || s.done() {
		return d, s.finish(nil)
	}
	if !s.word("t") && !s.skip(':') && !s.skip('_') {
		s.skip(',')
		s.spaces()
		if s.word("at") {
			s.spaces()
		}
	}
	if s.clockAhead() {
		return d, s.finish(s.clock(&d))
	}
	if s.word("z") || s.word("utc") {
		return d, s.finish(nil)
	}
	return d, errNoTime
}

// arrange finds the year, the month and the day among the parts.
func (d *date) arrange(p [3]part, marks [2]byte) bool {
	var year, month, day part
	numeric := !p[0].isName() && !p[1].isName()
	if numeric && (marks[0] != marks[1] || marks[0] != '-' && marks[0] != '/' && marks[0] != '.') {
		return false
	}
	switch {
	case p[0].digits == 4:
		year, month, day = p[0], p[1], p[2]
	case p[0].isName():
		year, month, day = p[2], p[0], p[1]
	default:
		year, month, day = p[2], p[1], p[0]
		d.swappable, d.mark = numeric, marks[0]
	}
	d.year = year.value
	d.month = month.value
	d.day = day.value
	d.shortYear = year.digits == 2
	if d.shortYear {
		d.year = 1969 + (d.year+100-69)%100
	}
	return (year.digits == 4 || d.shortYear) && (month.isName() || month.isShort()) && day.isShort()
}

func (s *scanner) part() (part, bool) {
	n := s.digitsAhead()
	if n == 0 || n > 4 {
		month := s.name(months)
		return part{value: month}, month != 0
	}
	p := part{s.digits(n), n}
	_ = s.word("st") || s.word("nd") || s.word("rd") || s.word("th")
	return p, true
}

// clockAhead reports whether a time of day comes next: 9:30, or 9 AM.
func (s *scanner) clockAhead() bool {
	ahead := *s
	n := ahead.digitsAhead()
	if n < 1 || n > 2 {
		return false
	}
	ahead.digits(n)
	return ahead.skip(':') || ahead.meridiem() != 0
}

// clock reads a time of day, with colons or as hhmmss, and any zone.
func (s *scanner) clock(d *date) error {
	var hms [3]int
	fields := 0
	switch n := s.digitsAhead(); n {
	case 4, 6:
		for ; fields < n/2; fields++ {
			hms[fields] = s.digits(2)
		}
	case 1, 2:
		hms[0] = s.digits(n)
		for fields = 1; fields < 3 && s.skip(':'); fields++ {
			if s.digitsAhead() != 2 {
				return errNoTime
			}
			hms[fields] = s.digits(2)
		}
	default:
		return errNoTime
	}
	if fields == 3 && (s.skip('.') || s.skip(',')) {
		if s.digitsAhead() == 0 {
			return errNoTime
		}
		d.nanos = s.billionths()
	}
	if half := s.meridiem(); half != 0 {
		if hms[0] > 12 || hms[0] == 0 && half == 'p' {
			return errNoHour
		}
		hms[0] %= 12
		if half == 'p' {
			hms[0] += 12
		}
	}
	d.seconds = 3600*hms[0] + 60*hms[1] + hms[2]
	if hms[1] > 59 || hms[2] > 59 || d.seconds > secondsPerDay || d.seconds == secondsPerDay && d.nanos > 0 {
		return errNoHour
	}
	return s.zone(d)
}

// meridiem reads AM or PM, and returns 'a', 'p' or 0.
func (s *scanner) meridiem() byte {
	ahead := *s
	ahead.spaces()
	for _, word := range []string{"am", "pm", "a.m.", "p.m."} {
		if ahead.word(word) {
			*s = ahead
			return word[0]
		}
	}
	return 0
}

// zone reads any of Z, UTC, +01:00, GMT+1 and "+0100 CET".
func (s *scanner) zone(d *date) error {
	s.spaces()
	d.zoned = s.word("z") || s.word("utc") || s.word("gmt") || s.word("ut")
	sign := 1
	if s.skip('-') {
		sign = -1
	} else if !s.skip('+') {
		if s.zoneAbbreviationAhead() {
			return errZone
		}
		return nil
	}
	var hours, minutes int
	switch n := s.digitsAhead(); n {
	case 4:
		hours, minutes = s.digits(2), s.digits(2)
	case 1, 2:
		hours = s.digits(n)
		if s.skip(':') {
			if s.digitsAhead() != 2 {
				return errZone
			}
			minutes = s.digits(2)
		}
	default:
		return errZone
	}
	if hours > 15 || minutes > 59 {
		return errZone
	}
	d.offset, d.zoned = sign*(3600*hours+60*minutes), true
	s.zoneName()
	return nil
}
