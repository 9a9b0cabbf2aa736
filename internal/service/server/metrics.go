package server

import (
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/ladle/ladle/internal/ops"
)

type metrics struct {
	http.Handler
	calls   *prometheus.CounterVec
	seconds *prometheus.HistogramVec
}

func newMetrics(s *server) *metrics {
	m := &metrics{
		calls: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "ladle_calls_total", Help: "Calls that have ended."}, []string{"route", "code"}),
		seconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "ladle_call_seconds", Help: "From a request to the end of its reply.", Buckets: prometheus.ExponentialBuckets(25e-6, 4, 12),
		}, []string{"route"}),
	}
	all := prometheus.NewRegistry()
	all.MustRegister(m.calls, m.seconds, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	gauge := func(name, help string, value func() int64) {
		all.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(value()) }))
	}
	gauge("ladle_version", "The newest version.", func() int64 { return int64(s.db.Head()) })
	gauge("ladle_memory_bytes", "What the calls under way count against the limit.", s.memory.used.Load)
	gauge("ladle_shared_bytes", "Shared memory that holds or has held replies.", s.shared.used.Load)
	gauge("ladle_connections", "Open connections.", func() int64 {
		s.mu.Lock()
		defer s.mu.Unlock()
		return int64(len(s.conns))
	})
	gauge("ladle_file_bytes", "The size of the file.", func() int64 {
		if info, err := os.Stat(s.db.Path()); err == nil {
			return info.Size()
		}
		return 0
	})
	m.Handler = promhttp.HandlerFor(all, promhttp.HandlerOpts{})
	return m
}

// A route has its own metrics from its first call on.
type route struct {
	ops.Route
	seconds func() prometheus.Observer
	ok      func() prometheus.Counter
}

func newRoutes(m *metrics) map[string]*route {
	all := map[string]*route{}
	for _, r := range ops.Routes() {
		all[r.Name] = &route{
			Route:   r,
			seconds: sync.OnceValue(func() prometheus.Observer { return m.seconds.WithLabelValues(r.Name) }),
			ok:      sync.OnceValue(func() prometheus.Counter { return m.calls.WithLabelValues(r.Name, "ok") }),
		}
	}
	return all
}

// record counts a finished call. r is nil if the request named no known route.
func (m *metrics) record(r *route, name, code string, took time.Duration) {
	if r != nil {
		r.seconds().Observe(took.Seconds())
	}
	if r != nil && code == "ok" {
		r.ok().Inc()
	} else {
		m.calls.WithLabelValues(name, code).Inc()
	}
}
