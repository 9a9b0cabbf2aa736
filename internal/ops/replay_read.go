package ops

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/ladle/ladle/internal/tensorfile"
	"github.com/ladle/ladle/replay"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// ReplayRef names a buffer at a version or tag, or at the newest if At is empty.
type ReplayRef struct {
	Name string
	At   string
}

func (ref ReplayRef) view(ctx context.Context, db *store.DB, fn func(*replay.View, store.Version) error) error {
	o, err := openNamed(ctx, db, ref.At, ref.Name, replay.OpenView)
	if err != nil {
		return err
	}
	defer o.release()
	return fn(o.object, o.version)
}

// live returns the buffer as its writers have it, or nil if the call must read a version.
func (ref ReplayRef) live(ctx context.Context, db *store.DB) (*replay.Buffer, error) {
	if c := callOf(ctx); ref.At != "" || c.Session == nil || c.Transaction != nil {
		return nil, nil
	}
	buf, err := replay.Open(db, ref.Name, replay.Options{})
	if errors.Is(err, store.ErrReadOnly) {
		return nil, nil
	}
	return buf, err
}

// ReplayDescribeReply has a buffer's settings, and how many rows it holds.
type ReplayDescribeReply struct {
	Name string `json:"name"`
	ReplaySpec
	Size int64 `json:"size"`
}

// ReplayDescribe neither flushes nor reads a priority.
func ReplayDescribe(ctx context.Context, db *store.DB, req ReplayRef) (*ReplayDescribeReply, error) {
	var spec replay.Spec
	var size int64
	buf, err := req.live(ctx, db)
	if buf != nil {
		if spec, err = buf.Spec(); err == nil {
			size, err = buf.Len()
		}
	} else if err == nil {
		err = req.view(ctx, db, func(v *replay.View, _ store.Version) error {
			spec, size = v.Spec(), v.Len()
			return nil
		})
	}
	return &ReplayDescribeReply{req.Name, describeSpec(spec), size}, err
}

// ReplaySampleRequest draws one batch.
type ReplaySampleRequest struct {
	ReplayRef
	BatchSize        int
	Seed             *uint64 // nil to have one chosen
	Beta             float64
	NormalizeByBatch bool
	Uniform          bool
	Stratified       bool
	Steps            int
	Gamma            *float64 // nil for DefaultGamma
	Length           int
	// Wait waits for rows that can be drawn. Unpaced reads the newest version instead, flushing first, and so never waits.
	Wait, Unpaced bool
}

// SetDefaults implements wire.Defaulter.
func (r *ReplaySampleRequest) SetDefaults() { r.Beta = 0.4 }

// ReplaySampleReply is a batch.
type ReplaySampleReply struct {
	Version     store.Version `json:"version,omitzero"`
	Seed        uint64        `json:"seed"`
	IDs         []int64       `json:"ids"`
	Probability []float64     `json:"probability"`
	Weight      []float64     `json:"weight"`
	Steps       []int64       `json:"steps,omitempty"`
	Discount    []float64     `json:"discount,omitempty"`
	Fields      ByType[Array] `json:"fields,omitzero"`
}

// MayWait reports whether the call can be held up until another client adds.
func (r *ReplaySampleRequest) MayWait() bool { return !r.Unpaced }

// DefaultGamma discounts n-step returns.
const DefaultGamma = 0.99

// ReplaySample draws one batch.
func ReplaySample(ctx context.Context, db *store.DB, req ReplaySampleRequest) (reply *ReplaySampleReply, err error) {
	opts := replay.SampleOptions{
		BatchSize: req.BatchSize, Seed: chooseSeed(req.Seed), Beta: req.Beta, NormalizeByBatch: req.NormalizeByBatch,
		Uniform: req.Uniform, Stratified: req.Stratified, Steps: req.Steps, Length: req.Length, Wait: req.Wait,
	}
	if req.Gamma != nil {
		opts.Gamma = *req.Gamma
	} else if req.Steps > 0 {
		opts.Gamma = DefaultGamma
	}
	draw := func(spec replay.Spec, sample func(*replay.Batch) error) error {
		rowBytes := 40.0
		for _, f := range spec.Fields {
			size, _ := f.Shape.Bytes(f.DType) // the buffer has this field
			rowBytes += float64(size)
		}
		b, c := newBatch(), callOf(ctx)
		c.Sent = append(c.Sent, func() { batches.Put(b) })
		if err := reserve(ctx, rowBytes*float64(max(req.BatchSize, 0))*float64(max(req.Length, 1))); err != nil {
			return err
		}
		if err := sample(b); err != nil {
			return err
		}
		reply = &ReplaySampleReply{Version: b.Version, Seed: opts.Seed, IDs: b.IDs, Probability: b.Probability, Weight: b.Weight, Steps: b.Steps, Discount: b.Discount}
		for _, name := range slices.Concat(namesOf(spec), slices.Sorted(maps.Keys(b.Fields))) { // it may have been replaced meanwhile
			if a, ok := b.Fields[name]; ok {
				reply.Fields.add(name, Array{a})
				delete(b.Fields, name)
			}
		}
		return nil
	}
	var buf *replay.Buffer
	if !req.Unpaced {
		buf, err = req.live(ctx, db)
	}
	if buf != nil {
		var spec replay.Spec
		if spec, err = buf.Spec(); err == nil {
			err = draw(spec, func(b *replay.Batch) error { return buf.Sample(ctx, b, opts) })
		}
	} else if err == nil {
		err = req.view(ctx, db, func(v *replay.View, version store.Version) error {
			return draw(v.Spec(), func(b *replay.Batch) error {
				defer func() { b.Version = version }()
				return v.Sample(b, opts)
			})
		})
	}
	return reply, err
}

var batches sync.Pool

func newBatch() *replay.Batch {
	if b, ok := batches.Get().(*replay.Batch); ok {
		return b
	}
	return new(replay.Batch)
}

func namesOf(spec replay.Spec) (names []string) {
	for _, f := range spec.Fields {
		names = append(names, f.Name)
	}
	return names
}

// Write writes the batch's arrays under their JSON keys, and each field as fields.NAME.
func (r *ReplaySampleReply) Write(ctx context.Context, o TensorOutput) error {
	c := tensorfile.Content{Grouped: true}
	add := func(name string, a tensor.Array) { c.Members = append(c.Members, tensor.Member{Name: name, Source: a}) }
	scalar := func(a tensor.Array) tensor.Array { return tensor.Array{DType: a.DType, Data: a.Data} }
	add("version", scalar(tensor.Of([]int64{int64(r.Version)})))
	add("seed", scalar(tensor.Of([]uint64{r.Seed})))
	add(idsArray, tensor.Of(r.IDs))
	add("probability", tensor.Of(r.Probability))
	if add("weight", tensor.Of(r.Weight)); len(r.Steps) > 0 {
		add("steps", tensor.Of(r.Steps))
		add("discount", tensor.Of(r.Discount))
	}
	for name, a := range r.Fields.All() {
		add("fields."+name, a.Array)
	}
	return o.writeNamed(ctx, c)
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

// ReplayStats reads every priority, and no row.
func ReplayStats(ctx context.Context, db *store.DB, req ReplayStatsRequest) (reply *ReplayStatsReply, err error) {
	err = req.view(ctx, db, func(v *replay.View, version store.Version) error {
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
		NumEpisodes: s.Episodes, OpenEpisodes: s.Open, Histogram: []ReplayBin{}, Top: []ReplayItem{},
	}
	if r.Priority.Min, r.Priority.Mean, r.Priority.Max, r.Priority.LargestSeen = s.Min, s.Mean, s.Max, s.Largest; s.Len > 0 {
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

// ReplayExport streams to the output.
func ReplayExport(ctx context.Context, db *store.DB, req ReplayExportRequest) (reply *ReplayExportReply, err error) {
	err = req.view(ctx, db, func(v *replay.View, version store.Version) error {
		c := tensorfile.Content{Grouped: true}
		for _, f := range v.Spec().Fields {
			rows, err := v.Field(ctx, f.Name)
			if err != nil {
				return err
			}
			c.Members = append(c.Members, tensor.Member{Name: f.Name, Source: rows})
		}
		c.Members = append(c.Members, tensor.Member{Name: priorityArray, Source: tensor.Of(v.Priorities())}, tensor.Member{Name: idsArray, Source: tensor.Of(v.IDs())})
		req.Progress.watch("writing", c.Members)
		reply = &ReplayExportReply{version, v.Len()}
		return req.writeNamed(ctx, c)
	})
	return reply, err
}

// A ReplayDiff counts the items that differ, matched by id.
type ReplayDiff struct {
	Added     int  `json:"added"`
	Removed   int  `json:"removed"`
	Updated   int  `json:"updated"`
	OtherSpec bool `json:"other_settings"`
}

func diffReplays(_ context.Context, before, after *replay.View) (Detail, error) {
	was, now, old, priorities := before.IDs(), after.IDs(), before.Priorities(), after.Priorities()
	d := ReplayDiff{Added: len(now), Removed: len(was), OtherSpec: !reflect.DeepEqual(before.Spec(), after.Spec())}
	for i, k := 0, 0; i < len(was) && k < len(now); {
		switch {
		case was[i] < now[k]:
			i++
		case was[i] > now[k]:
			k++
		default:
			if old[i] != priorities[k] {
				d.Updated++
			}
			d.Added, d.Removed, i, k = d.Added-1, d.Removed-1, i+1, k+1
		}
	}
	if d == (ReplayDiff{}) {
		return nil, nil
	}
	return d, nil
}

// Summary implements Detail.
func (d ReplayDiff) Summary() string {
	summary := fmt.Sprintf("rows +%d -%d, %d with another priority", d.Added, d.Removed, d.Updated)
	if d.OtherSpec {
		summary += "; other settings"
	}
	return summary
}

// Lines implements Detail.
func (ReplayDiff) Lines() []string { return nil }
