package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/ladle/ladle/internal/base/errs"
)

// The limits on waiting. They are variables so that tests can shorten them.
var (
	firstPause   = 50 * time.Millisecond
	longestPause = 10 * time.Second
	stallLimit   = 30 * time.Second // for a connection on which no byte moves
	retryLimit   = 2 * time.Minute  // from the first of a series of failures
)

const defaultTries = 12

// A transient error is one that another try may not meet.
type transient struct {
	error
	pause time.Duration // the least that the server asked for
}

func (t transient) Unwrap() error { return t.error }

// answered describes a reply's status without the server's own words, which may repeat the request.
func answered(reply *http.Response) string {
	return strings.TrimSpace(fmt.Sprintf("the server answered %d %s", reply.StatusCode, http.StatusText(reply.StatusCode)))
}

// refusal gives a reply's status the class that it belongs to.
func refusal(reply *http.Response, reason string) error {
	switch reply.StatusCode {
	case http.StatusNotFound, http.StatusGone:
		return errs.New(fs.ErrNotExist, "%w", errs.New(errs.ErrNotFound, "%s", reason))
	case http.StatusUnauthorized, http.StatusForbidden:
		return errs.New(fs.ErrPermission, "%s", reason)
	case http.StatusRequestedRangeNotSatisfiable:
		return errPastEnd
	case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError, http.StatusBadGateway,
		http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		seconds, _ := strconv.ParseUint(reply.Header.Get("Retry-After"), 10, 16)
		return transient{errors.New(reason), time.Duration(seconds) * time.Second}
	}
	return errors.New(reason)
}

// A backoff counts a series of failures. It stands in for the SDK's retryer, which cannot resume a body, and whose
// quota of retries runs out when many calls fail at once.
type backoff struct {
	tries    int // the most, or 0 for AWS_MAX_ATTEMPTS or else the default
	failures int
	since    time.Time
}

// wait pauses and returns nil if it is worth trying again after err. Otherwise it returns the error to report.
func (b *backoff) wait(ctx context.Context, err error) error {
	failure, isTransient := errors.AsType[transient](err)
	if ctx.Err() != nil || !isTransient {
		return cmp.Or(ctx.Err(), err)
	}
	if b.failures++; b.failures == 1 {
		b.since = time.Now()
	}
	pause := min(firstPause<<min(b.failures-1, 20), longestPause)
	pause = max(pause/2+rand.N(pause/2), failure.pause)
	fromEnvironment, _ := strconv.Atoi(os.Getenv("AWS_MAX_ATTEMPTS"))
	if b.failures >= cmp.Or(b.tries, fromEnvironment, defaultTries) || time.Since(b.since)+pause > retryLimit {
		// The cause is not wrapped, since a cut connection's io.ErrUnexpectedEOF would pass for a short object.
		return fmt.Errorf("%s (try %d was the last)", failure.Error(), b.failures)
	}
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// retry calls try until it succeeds, or there is no use in going on.
func retry(ctx context.Context, tries int, try func() error) error {
	for b := (backoff{tries: tries}); ; {
		err := try()
		if err == nil {
			return nil
		}
		if err = b.wait(ctx, err); err != nil {
			return err
		}
	}
}
