package ops

import (
	"context"

	"github.com/ladle/ladle/store"
)

// TagRequest names a version.
type TagRequest struct {
	Tag     string
	At      string
	Move    bool
	Message string
	// Hold makes a tag that listings leave out, and Weak a hold that gc deletes.
	Hold, Weak bool
}

// Tag is a name for a version.
type Tag struct {
	Name    string        `json:"tag"`
	Version store.Version `json:"version"`
	Message string        `json:"message"`
	Hold    bool          `json:"hold,omitempty"`
	Weak    bool          `json:"weak,omitempty"`
}

// SetTag names a version.
func SetTag(ctx context.Context, call *Call, req TagRequest) (*Tag, error) {
	v := store.Newest
	if req.At != "" {
		var err error
		if v, err = call.DB.Resolve(req.At); err != nil {
			return nil, err
		}
	}
	tag, err := call.DB.Tag(ctx, req.Tag, v, store.TagOptions{
		Move: req.Move, Message: req.Message, Hold: req.Hold, Weak: req.Weak, RetryKey: call.Retry,
	})
	if err != nil {
		return nil, err
	}
	return (*Tag)(&tag), nil
}

// DeleteTagRequest names the tag to delete.
type DeleteTagRequest struct {
	Tag string
}

// DeleteTag deletes a tag, and replies with the version that it named.
func DeleteTag(ctx context.Context, call *Call, req DeleteTagRequest) (*Tag, error) {
	v, err := call.DB.DeleteTagKeyed(ctx, req.Tag, call.Retry)
	if err != nil {
		return nil, err
	}
	return &Tag{Name: req.Tag, Version: v}, nil
}

// TagsRequest asks for the tags whose names start with Prefix, and with Holds for the holds too.
type TagsRequest struct {
	Holds  bool
	Prefix string
}

// TagsReply has the tags, sorted by name.
type TagsReply struct {
	Tags []Tag `json:"tags"`
}

// Tags lists the tags.
func Tags(_ context.Context, call *Call, req TagsRequest) (*TagsReply, error) {
	tags, err := call.DB.FindTags(store.TagFilter{Prefix: req.Prefix, Holds: req.Holds})
	if err != nil {
		return nil, err
	}
	return &TagsReply{tagsOf(tags)}, nil
}

func tagsOf(tags []store.Tag) []Tag {
	all := make([]Tag, len(tags))
	for i, tag := range tags {
		all[i] = Tag(tag)
	}
	return all
}
