package ops

import (
	"errors"

	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
	"github.com/ladle/ladle/text"
)

// A remedy names the options that mend a class of errors. The kinds report such errors by class
// alone, because the option depends on the request.
type remedy struct {
	class  error
	advice string
}

var (
	appendOrReplace = remedy{store.ErrExists, "‹append› adds to it, and ‹overwrite=true› replaces it"}
	replace         = remedy{store.ErrExists, "‹overwrite=true› replaces it"}
	nameEdgeType    = remedy{graph.ErrWhichEdgeType, "pass ‹type›"}
	stateNodeOrder  = remedy{graph.ErrNodeOrder, "pass ‹node_order=true›, or import the tensor with ‹by=node›"}
	nameTensor      = remedy{ErrWhichTensor, "pass ‹key›"}
	convert         = remedy{tensor.ErrDType, "‹dtype› converts it"}
)

// remediesOf lists the remedies that apply to a request.
func remediesOf(request any) []remedy {
	switch req := request.(type) {
	case GraphImportRequest:
		if req.Append || req.Overwrite {
			return []remedy{nameEdgeType}
		}
		return []remedy{appendOrReplace, nameEdgeType}
	case GraphDeleteRequest:
		return []remedy{{graph.ErrNoEdge, "‹ignore_missing=true› skips what matches no edge"}, nameEdgeType}
	case GraphExportRequest:
		return []remedy{nameEdgeType}
	case GraphAddNodesRequest, GraphNodesRequest:
		return []remedy{{graph.ErrWhichNodeType, "pass ‹type›"}}
	case GraphExportNodesRequest:
		return []remedy{{graph.ErrWhichNodeType, "pass ‹type›"}, stateNodeOrder}
	case GraphBenchRequest:
		return []remedy{{graph.ErrWhichNodeType, "pass ‹node_type›"}, stateNodeOrder}
	case GraphSampleRequest:
		return []remedy{
			{graph.ErrNoSeedTime, "pass ‹seed_times› or ‹ignore_time=true›"},
			{graph.ErrWhichEdgeType, "pass ‹link_type›"},
			{graph.ErrWhichNodeType, "give ‹nodes› and any ‹node_features› by type"},
			{graph.ErrWhichReverse, "pass ‹exclude_in›"},
			stateNodeOrder,
		}
	case TensorImportRequest:
		return []remedy{appendOrReplace, nameTensor, convert}
	case TensorSetRequest:
		return []remedy{nameTensor, convert}
	case TensorMergeRequest:
		return []remedy{
			{store.ErrExists, "‹append=true› adds to it, and ‹overwrite=true› replaces it"},
			{tensor.ErrDuplicateKey, "‹duplicates=first› or ‹duplicates=last› keeps one"},
			{tensor.ErrMissingKey, "pass ‹sparse=true› or ‹fill›"},
			convert,
		}
	case TensorDedupRequest, TensorTransposeRequest:
		return []remedy{replace, nameTensor}
	case TensorShowRequest, TensorGatherRequest, TensorLookupRequest, TensorLookupIDsRequest, TensorNextCodesRequest, TensorExportRequest:
		return []remedy{nameTensor}
	case ReplayCreateRequest, ReplayCopyRequest:
		return []remedy{replace}
	case ReplayAddRequest:
		if req.Input != nil {
			return []remedy{{tensor.ErrDType, "‹cast=true› converts it"}}
		}
	case TextImportRequest:
		return []remedy{appendOrReplace, {text.ErrUnit, "pass ‹offset_unit›"}, {text.ErrIDTaken, "an update replaces that document"}}
	case TextUpdateRequest:
		return []remedy{{text.ErrUnit, "pass ‹offset_unit›"}}
	case TagRequest:
		return []remedy{{store.ErrExists, "‹move=true› moves it"}}
	case TextRewindowRequest:
		return []remedy{replace}
	}
	return nil
}

// adviceFor returns what to add to the message of a request's error, or "".
func adviceFor(request any, err error) string {
	for _, r := range remediesOf(request) {
		if errors.Is(err, r.class) {
			return "; " + r.advice
		}
	}
	return ""
}
