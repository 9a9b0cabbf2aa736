package ops

import (
	"context"
	"errors"

	"github.com/ladle/ladle/internal/format/tensorfile"
	"github.com/ladle/ladle/replay"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// ReplayRef names a buffer at a version or tag, or at the newest if At is empty.
type ReplayRef struct {
	Name string
	At   string
}

func (ref ReplayRef) view(call *Call, fn func(*replay.View, store.Version) error) error {
	o, err := openNamed(call, ref.At, ref.Name, replay.OpenView)
	if err != nil {
		return err
	}
	defer o.release()
	return fn(o.object, o.version)
}

// live returns the buffer as its writers have it, or nil if the call must read a version.
func (ref ReplayRef) live(call *Call) (*replay.Buffer, error) {
	if ref.At != "" || call.Session == nil || call.Transaction != nil {
		return nil, nil
	}
	buf, err := replay.Open(call.DB, ref.Name, replay.Options{})
	if errors.Is(err, store.ErrReadOnly) {
		return nil, nil
	}
	return buf, err
}

// A replayReader is a replay.Buffer or a replay.View.
type replayReader interface {
	Counts() (held, added int64, err error)
	Get(*replay.Batch, replay.GetOptions) error
}

// read passes fn the live buffer and the version 0, or else a view and its version.
func (ref ReplayRef) read(call *Call, fn func(replayReader, replay.Spec, store.Version) error) error {
	buf, err := ref.live(call)
	if err != nil {
		return err
	}
	if buf == nil {
		return ref.view(call, func(v *replay.View, version store.Version) error { return fn(v, v.Spec(), version) })
	}
	return readLive(buf, fn)
}

func readLive(buf *replay.Buffer, fn func(replayReader, replay.Spec, store.Version) error) error {
	spec, err := buf.Spec()
	if err != nil {
		return err
	}
	return fn(buf, spec, 0)
}

// ReplayDescribeReply has a buffer's settings, and how many rows it holds.
type ReplayDescribeReply struct {
	Name string `json:"name"`
	ReplaySpec
	Size  int64 `json:"size"`
	Added int64 `json:"added"`
}

// ReplayDescribe gives a buffer's settings and size. On the newest state of a writable service it does not flush.
func ReplayDescribe(_ context.Context, call *Call, req ReplayRef) (*ReplayDescribeReply, error) {
	reply := &ReplayDescribeReply{Name: req.Name}
	err := req.read(call, func(from replayReader, spec replay.Spec, _ store.Version) (err error) {
		reply.ReplaySpec = describeSpec(spec)
		reply.Size, reply.Added, err = from.Counts()
		return err
	})
	return reply, err
}

// ReplayGetRequest reads the rows that have some IDs, or that stand at some places from the oldest, or else all.
type ReplayGetRequest struct {
	ReplayRef
	IDs     *[]int64
	Index   *[]int64
	Lacking string    // choose the rows that have yet to be given this field
	Fields  *[]string // nil for all
	// MaxValues, if it is positive, is the most values that a row gives of each field of any length. Of a
	// text it counts bytes, and gives whole characters. The reply's Lengths then has each row's whole length.
	MaxValues int64
}

// ReplayGet reads rows. On the newest state of a writable service it does not flush.
func ReplayGet(_ context.Context, call *Call, req ReplayGetRequest) (reply *ReplaySampleReply, err error) {
	opts := replay.GetOptions{IDs: listOf(req.IDs), Index: listOf(req.Index), Lacking: req.Lacking, Fields: listOf(req.Fields)}
	err = req.read(call, func(from replayReader, spec replay.Spec, version store.Version) error {
		b := newBatch(call)
		if err := from.Get(b, opts); err != nil {
			return err
		}
		reply = describeBatch(spec, b, version)
		if req.MaxValues > 0 {
			reply.shorten(req.MaxValues)
		}
		return nil
	})
	return reply, err
}

// listOf returns nil only for a list that was not given.
func listOf[T any](given *[]T) []T {
	if given == nil {
		return nil
	}
	return orEmpty(*given)
}

// ReplayStatsRequest asks for a description with the Top items of highest priority.
type ReplayStatsRequest struct {
	ReplayRef
	Top int
}

// SetDefaults implements wire.Defaulter.
func (r *ReplayStatsRequest) SetDefaults() { r.Top = 10 }

// ReplayStatsReply describes a buffer.
type ReplayStatsReply struct {
	Version store.Version `json:"version,omitzero"`
	Name    string        `json:"name"`
	ReplaySpec
	Size         int64  `json:"size"`
	Added        int64  `json:"added"`
	OldestID     *int64 `json:"oldest_id"`
	NewestID     *int64 `json:"newest_id"`
	RowBytes     int64  `json:"row_bytes"`
	NumEpisodes  int64  `json:"num_episodes"`
	OpenEpisodes int64  `json:"open_episodes"`
	Groups       int64  `json:"groups"`
	OpenGroups   int64  `json:"open_groups"`
	Unfilled     int64  `json:"unfilled"`
	Priority     struct {
		Min         float64 `json:"min"`
		Mean        float64 `json:"mean"`
		Max         float64 `json:"max"`
		LargestSeen float64 `json:"largest_seen"`
	} `json:"priority"`
	Histogram []ReplayBin  `json:"histogram"`
	Top       []ReplayItem `json:"top"`
}

// A ReplayBin is a replay.Bin.
type ReplayBin struct {
	Low         float64 `json:"low"`
	High        float64 `json:"high"`
	Count       int64   `json:"count"`
	Probability float64 `json:"probability"`
}

// A ReplayItem is a replay.Item.
type ReplayItem struct {
	ID          int64   `json:"id"`
	Priority    float64 `json:"priority"`
	Probability float64 `json:"probability"`
}

// ReplayStats describes a buffer and its priorities. It reads no row.
func ReplayStats(_ context.Context, call *Call, req ReplayStatsRequest) (reply *ReplayStatsReply, err error) {
	err = req.view(call, func(v *replay.View, version store.Version) error {
		s, err := v.Stats(req.Top)
		s.Version = version
		reply = describeReplay(req.Name, v.Spec(), s)
		return err
	})
	return reply, err
}

func describeReplay(name string, spec replay.Spec, s replay.Stats) *ReplayStatsReply {
	r := &ReplayStatsReply{
		Version: s.Version, Name: name, ReplaySpec: describeSpec(spec), Size: s.Len, Added: s.Added, RowBytes: s.RowBytes,
		NumEpisodes: s.Episodes, OpenEpisodes: s.Open, Groups: s.Groups, OpenGroups: s.OpenGroups, Unfilled: s.Unfilled,
		Histogram: []ReplayBin{}, Top: []ReplayItem{},
	}
	r.Priority.Min = s.Min
	r.Priority.Mean = s.Mean
	r.Priority.Max = s.Max
	r.Priority.LargestSeen = s.Largest
	if s.Len > 0 {
		r.OldestID, r.NewestID = &s.OldestID, &s.NewestID
	}
	for _, bin := range s.Bins {
		r.Histogram = append(r.Histogram, ReplayBin(bin))
	}
	for _, item := range s.Top {
		r.Top = append(r.Top, ReplayItem(item))
	}
	return r
}

// ReplayExportRequest writes every row, oldest first, in a file that ReplayAdd reads.
type ReplayExportRequest struct {
	ReplayRef
	TensorOutput
	Progress Progress
}

// ReplayExportReply counts the rows.
type ReplayExportReply struct {
	Version store.Version `json:"version"`
	Rows    int64         `json:"rows"`
}

// ReplayExport streams a buffer's rows, priorities and ids to the output.
func ReplayExport(ctx context.Context, call *Call, req ReplayExportRequest) (reply *ReplayExportReply, err error) {
	err = req.view(call, func(v *replay.View, version store.Version) error {
		c := tensorfile.Content{Grouped: true}
		for _, f := range v.Spec().Fields {
			members, err := membersOf(ctx, v, f.Name)
			if err != nil {
				return err
			}
			c.Members = append(c.Members, members...)
		}
		c.Members = append(c.Members, tensor.Member{Name: priorityArray, Source: tensor.Of(v.Priorities())}, tensor.Member{Name: idsArray, Source: tensor.Of(v.IDs())})
		req.Progress.watch("writing", c.Members)
		reply = &ReplayExportReply{version, v.Len()}
		return req.writeNamed(ctx, c)
	})
	return reply, err
}
