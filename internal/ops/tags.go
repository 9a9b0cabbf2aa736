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
}

// Tag is a name for a version.
type Tag struct {
	Name    string        `json:"tag"`
	Version store.Version `json:"version"`
	Message string        `json:"message"`
}

// SetTag names a version.
func SetTag(ctx context.Context, db *store.DB, req TagRequest) (*Tag, error) {
	v := store.Newest
	if req.At != "" {
		var err error
		if v, err = db.Resolve(req.At); err != nil {
			return nil, err
		}
	}
	tag, err := db.Tag(ctx, req.Tag, v, store.TagOptions{Move: req.Move, Message: req.Message})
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
func DeleteTag(ctx context.Context, db *store.DB, req DeleteTagRequest) (*Tag, error) {
	v, err := db.DeleteTag(ctx, req.Tag)
	if err != nil {
		return nil, err
	}
	return &Tag{Name: req.Tag, Version: v}, nil
}

// TagsRequest asks for every tag.
type TagsRequest struct{}

// TagsReply has the tags, sorted by name.
type TagsReply struct {
	Tags []Tag `json:"tags"`
}

// Tags lists the tags.
func Tags(_ context.Context, db *store.DB, _ TagsRequest) (*TagsReply, error) {
	tags, err := db.Tags()
	if err != nil {
		return nil, err
	}
	reply := &TagsReply{Tags: []Tag{}}
	for _, tag := range tags {
		reply.Tags = append(reply.Tags, Tag(tag))
	}
	return reply, nil
}
