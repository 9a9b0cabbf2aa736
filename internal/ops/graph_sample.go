package ops

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/internal/service/wire"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// GraphSampleRequest draws one batch, around nodes or around links.
type GraphSampleRequest struct {
	GraphRef
	Sampling
	Nodes []SeedNodes
	Links *SeedLinks
	// EdgeIndex gives Row and Col as one array of shape [2, E]. NoKeys and NoEdgeTimes leave those out of the reply.
	EdgeIndex, NoKeys, NoEdgeTimes bool
	// EdgeWeights and NodeTimes add those to the reply. EdgePlaces gives each edge's place in an export instead of its id.
	EdgeWeights, NodeTimes, EdgePlaces bool
	MaxEdges                           int // as in graph.SampleOptions
}

// GraphSampleReply is a batch in PyG's layout.
type GraphSampleReply struct {
	Version         store.Version    `json:"version"`
	Seed            uint64           `json:"seed"`
	Node            ByType[[]int64]  `json:"node"`
	Key             ByType[[]string] `json:"key,omitzero"`
	Row             ByType[[]int64]  `json:"row,omitzero"`
	Col             ByType[[]int64]  `json:"col,omitzero"`
	EdgeIndex       ByType[Array]    `json:"edge_index,omitzero"`
	Edge            ByType[[]int64]  `json:"edge"`
	Batch           ByType[[]int64]  `json:"batch,omitzero"`
	NumSampledNodes ByType[[]int64]  `json:"num_sampled_nodes"`
	NumSampledEdges ByType[[]int64]  `json:"num_sampled_edges"`

	// The features of each type are by the tensor's name.
	NodeFeatures ByType[ByType[Array]] `json:"node_features,omitzero"`
	EdgeFeatures ByType[ByType[Array]] `json:"edge_features,omitzero"`

	// Times are as they are stored: nanoseconds since 1970, unless TimeUnit is "".
	SeedTime []int64         `json:"seed_time,omitzero"`
	EdgeTime ByType[[]int64] `json:"edge_time,omitzero"`
	NodeTime ByType[[]int64] `json:"node_time,omitzero"`
	TimeUnit string          `json:"time_unit,omitempty"`

	EdgeWeight ByType[Array] `json:"edge_weight,omitzero"`

	// A sample of links has EdgeLabelIndex and EdgeLabel, or with triplet negatives the other three. The indexes are
	// places in Node. The links come first and have the label 1, and then the negatives, with 0. DstNegIndex has a row
	// for each link.
	EdgeLabelIndex Matrix  `json:"edge_label_index,omitzero"`
	EdgeLabel      []int64 `json:"edge_label,omitzero"`
	SrcIndex       []int64 `json:"src_index,omitzero"`
	DstPosIndex    []int64 `json:"dst_pos_index,omitzero"`
	DstNegIndex    Matrix  `json:"dst_neg_index,omitzero"`
}

// A Matrix is rows of equal length. In msgpack it is one array.
type Matrix [][]int64

// MarshalWire implements wire.Marshaler.
func (m Matrix) MarshalWire(e *wire.Encoder) any {
	if e.Verbatim || len(m) == 0 {
		return nil
	}
	return tensor.Of(slices.Concat(m...), int64(len(m)), int64(len(m[0])))
}

// GraphSample draws one batch.
func GraphSample(ctx context.Context, call *Call, req GraphSampleRequest) (*GraphSampleReply, error) {
	o, err := openNamed(call, req.At, req.Name, graph.Open, req.featureNames()...)
	if err != nil {
		return nil, err
	}
	defer o.release()
	g := o.object
	opts, err := req.options(g)
	if err != nil {
		return nil, err
	}
	seeds, err := req.seeds(g)
	if err != nil {
		return nil, err
	}
	opts.EdgeTimes = !req.NoEdgeTimes
	opts.EdgeWeights = req.EdgeWeights
	opts.NodeTimes = req.NodeTimes
	opts.EdgePlaces = req.EdgePlaces
	opts.MaxEdges = req.MaxEdges
	opts.Budget = call.Budget
	others := samplesUnderWay.Add(1) - 1
	defer samplesUnderWay.Add(-1)
	if opts.Threads == 0 {
		opts.Threads = defaultThreads(runtime.GOMAXPROCS(0), int(others))
	}
	s := newSample(call)
	if err := g.SampleInto(ctx, s, seeds, opts); err != nil {
		return nil, err
	}
	clock, flat := g.Clock(), ByType[[]int64]{Flat: isFlat(g)}
	reply := &GraphSampleReply{
		Version: o.version, Seed: opts.Seed, Key: ByType[[]string]{Flat: flat.Flat}, TimeUnit: clock.Unit,
		Node: flat, Row: flat, Col: flat, Edge: flat, Batch: flat, NumSampledNodes: flat, NumSampledEdges: flat, EdgeTime: flat, NodeTime: flat,
	}
	reply.NodeFeatures.Flat = flat.Flat
	reply.EdgeFeatures.Flat = flat.Flat
	reply.EdgeIndex.Flat = flat.Flat
	reply.EdgeWeight.Flat = flat.Flat
	if clock.Timed && !opts.IgnoreTime {
		reply.SeedTime = orEmpty(s.Times)
	}
	if err := reply.addEdges(call, g, s, &req); err != nil {
		return nil, err
	}
	if req.Links != nil {
		reply.addLinks(s.Links, req.Links.Triplet)
	}
	return reply, reply.addNodes(g, s, opts.Disjoint || reply.SeedTime != nil, &req)
}

// samplesUnderWay counts the calls of GraphSample in this process.
var samplesUnderWay atomic.Int64

// defaultThreads is a sample's share of the cores, while so many others are being drawn. One thread must do all the
// relabelling, which is about a quarter of the work, so more than four would gain little.
func defaultThreads(cores, others int) int { return min(max(cores/(others+1), 1), 4) }

var samples = sync.Pool{New: func() any { return new(graph.Sample) }}

// newSample takes a sample from a pool, and puts it back after the reply has been written. The features are dropped
// then, since their memory belongs to the call.
func newSample(call *Call) *graph.Sample {
	s, _ := samples.Get().(*graph.Sample)
	call.Sent = append(call.Sent, func() {
		for i := range s.Nodes {
			s.Nodes[i].Features = nil
		}
		for i := range s.Edges {
			s.Edges[i].Features = nil
		}
		samples.Put(s)
	})
	return s
}

func (r *GraphSampleReply) addNodes(g *graph.Graph, s *graph.Sample, disjoint bool, req *GraphSampleRequest) error {
	for i, t := range g.NodeTypes() {
		set := s.Nodes[i]
		r.Node.add(t.Name, orEmpty(set.Node))
		addFeatures(&r.NodeFeatures, t.Name, set.Features)
		r.NumSampledNodes.add(t.Name, set.PerHop)
		if disjoint {
			r.Batch.add(t.Name, orEmpty(set.Batch))
		}
		if t.Timed && req.NodeTimes {
			r.NodeTime.add(t.Name, orEmpty(set.Time))
		}
		if t.Keyed && !req.NoKeys {
			keys, err := g.Keys(t.Name, set.Node)
			if err != nil {
				return err
			}
			r.Key.add(t.Name, keys)
		}
	}
	return nil
}

func (r *GraphSampleReply) addEdges(call *Call, g *graph.Graph, s *graph.Sample, req *GraphSampleRequest) error {
	relations := g.Relations()
	for i, set := range s.Edges {
		name := set.Type.String()
		if req.EdgeIndex {
			data, err := call.allocate(16, int64(len(set.Row)))
			if err != nil {
				return err
			}
			data = append(append(data[:0], tensor.Of(set.Row).Data...), tensor.Of(set.Col).Data...)
			r.EdgeIndex.add(name, Array{tensor.Array{DType: tensor.Int64, Shape: tensor.Shape{2, int64(len(set.Row))}, Data: data}})
		} else {
			r.Row.add(name, orEmpty(set.Row))
			r.Col.add(name, orEmpty(set.Col))
		}
		if req.EdgePlaces {
			r.Edge.add(name, orEmpty(set.Place))
		} else {
			r.Edge.add(name, orEmpty(set.Edge))
		}
		addFeatures(&r.EdgeFeatures, name, set.Features)
		r.NumSampledEdges.add(name, orEmpty(set.PerHop))
		// An empty set gets the arrays that its relation has. Any other set gets those that the sampler filled.
		empty := len(set.Edge) == 0 && i < len(relations)
		if len(set.Time) > 0 || empty && !req.NoEdgeTimes && relations[i].Timed {
			r.EdgeTime.add(name, orEmpty(set.Time))
		}
		if len(set.Weight) > 0 || empty && req.EdgeWeights && relations[i].Weighted {
			r.EdgeWeight.add(name, Array{tensor.Of(set.Weight)})
		}
	}
	return nil
}

func addFeatures(to *ByType[ByType[Array]], typeName string, features []graph.Feature) {
	var byName ByType[Array]
	for _, f := range features {
		byName.add(f.Name, Array{f.Array})
	}
	if !byName.IsZero() {
		to.add(typeName, byName)
	}
}

func (r *GraphSampleReply) addLinks(l graph.LinkSet, triplet bool) {
	if !triplet {
		r.EdgeLabelIndex = [][]int64{orEmpty(l.Src), orEmpty(l.Dst)}
		r.EdgeLabel = make([]int64, len(l.Src))
		for i := range l.Positives {
			r.EdgeLabel[i] = 1
		}
		return
	}
	r.SrcIndex = orEmpty(l.Src)
	r.DstPosIndex = orEmpty(l.Dst)
	r.DstNegIndex = make([][]int64, l.Positives)
	for i := range r.DstNegIndex {
		each := len(l.NegativeDst) / l.Positives
		r.DstNegIndex[i] = l.NegativeDst[i*each : (i+1)*each]
	}
}
