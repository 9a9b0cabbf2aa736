package mirror

import (
	"errors"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/store"
)

func byName(tags []store.Tag) map[string]store.Tag {
	all := map[string]store.Tag{}
	for _, tag := range tags {
		all[tag.Name] = tag
	}
	return all
}

func (p *puller) errTagClash(own, theirs store.Tag) error {
	return errs.New(ErrDiverged, "the tag %q names version %d in %s and version %d in %s; give the file's another name, and delete this one",
		own.Name, own.Version, p.path, theirs.Version, p.url)
}

// adoptTags sets the tags that others have pushed in a file that has all the push's commits.
func (p *puller) adoptTags() error {
	if err := p.openImage(); err != nil {
		return err
	}
	theirs, err := p.image.Point(p.ctx, "", 0)
	if err != nil {
		return err
	}
	mine := byName(p.own.Tags)
	for _, tag := range theirs.Tags {
		own, has := mine[tag.Name]
		switch {
		case p.own.wasShared(tag) || has && own.Version == tag.Version:
			continue
		case p.own.Bookmark == nil && (tag.Hold || has && own.Version > tag.Version):
			continue // a file that cannot keep a bookmark is taken to have moved its own tags on
		case has && !p.own.wasShared(own):
			return p.errTagClash(own, tag)
		}
		_, err := p.file.Tag(p.ctx, tag.Name, tag.Version, store.TagOptions{Move: has, Message: tag.Message, Hold: tag.Hold, Weak: tag.Weak})
		if errors.Is(err, store.ErrDiscarded) && !tag.Weak || errors.Is(err, store.ErrReadOnly) {
			return errs.New(ErrDiverged, "%s has the tag %q at version %d, which %s cannot take: %v; whoever has set it can delete it and push again",
				p.url, tag.Name, tag.Version, p.path, err)
		}
		if err != nil && !errors.Is(err, store.ErrDiscarded) {
			return err
		}
		p.report.UpToDate = false
	}
	return nil
}

// ownTags returns the tags that have been set in the file since it last shared a push. It refuses one that cannot stay.
func (p *puller) ownTags(theirs []store.Tag, names []string) (keep []store.Tag, err error) {
	remote := byName(theirs)
	for _, tag := range p.own.Tags {
		other, has := remote[tag.Name]
		if p.own.wasShared(tag) || has && other.Version == tag.Version {
			continue
		}
		if has && !p.own.wasShared(other) {
			return nil, p.errTagClash(tag, other)
		}
		_, err := p.objectsAt(tag.Version, names)
		switch {
		case err == nil:
			keep = append(keep, tag)
		case !errors.Is(err, store.ErrDiscarded):
			return nil, err
		case !tag.Weak:
			return nil, errs.New(ErrDiverged, "%s has the tag %q at version %d, which %s has discarded; delete the tag, or pull into a new file", p.path, tag.Name, tag.Version, p.url)
		}
	}
	return keep, nil
}
