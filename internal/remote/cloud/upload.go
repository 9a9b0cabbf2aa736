package cloud

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
)

// A file may have 10,000 parts, and its size is not known in advance. So the size of a part doubles after each thousand,
// which is enough for 7 TiB.
const (
	firstPartBytes = 8 << 20
	partsOfOneSize = 1000
	maxParts       = 10000
	maxSending     = 32 << 20 // the bytes in flight, unless one part is larger
	settleLimit    = 2 * time.Second
	abortLimit     = 10 * time.Second
	markKey        = "ladle-upload"
)

// An upload sends a file as it is written. A file of less than one part takes a single put.
type upload struct {
	*bucket
	key  string
	sent func(int)
	// mark is random metadata, by which the upload knows its own object when the last reply has been lost.
	mark map[string]string

	id      *string // nil until the first part is full
	buffer  []byte
	parts   []*types.CompletedPart
	room    *semaphore.Weighted
	senders *errgroup.Group
	ctx     context.Context // which ends when the upload has failed, and stops the retries
	// requests ends a little later, since a part that is still arriving during the abort may outlast it.
	requests context.Context
}

func (b site) Write(ctx context.Context, key string, replace bool, sent func(int), fill func(io.Writer) error) error {
	u := &upload{bucket: b.bucket, key: key, sent: sent, mark: map[string]string{markKey: rand.Text()}, room: semaphore.NewWeighted(maxSending)}
	sending, stop := context.WithCancel(ctx)
	defer stop()
	u.senders, u.ctx = errgroup.WithContext(sending)
	var cutOff context.CancelFunc
	u.requests, cutOff = context.WithCancel(context.WithoutCancel(ctx))
	defer cutOff()
	defer context.AfterFunc(u.ctx, func() { time.AfterFunc(settleLimit, cutOff) })()
	err := fill(u)
	if err == nil {
		err = b.failed("write", key, u.finish(ctx, replace))
	}
	if err != nil && u.id != nil {
		stop()
		_ = u.senders.Wait() // the error that matters is known
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortLimit)
		defer cancel()
		// If this fails too, the parts stay hidden until a lifecycle rule removes them.
		_ = b.call(ctx, func() error {
			_, err := b.api.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &b.name, Key: &key, UploadId: u.id}, b.inRegion)
			return err
		})
	}
	return err
}

func partBytes(before int) int { return firstPartBytes << (before / partsOfOneSize) }

func (u *upload) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		size := partBytes(len(u.parts))
		if u.buffer == nil && u.id != nil {
			u.buffer = make([]byte, 0, size)
		}
		n := min(len(rest), size-len(u.buffer))
		u.buffer, rest = append(u.buffer, rest[:n]...), rest[n:]
		if len(u.buffer) == size {
			if err := u.sendPart(); err != nil {
				return 0, u.failed("write", u.key, err)
			}
		}
	}
	return len(p), nil
}

// sendPart starts to send the buffer, once there is room for it.
func (u *upload) sendPart() error {
	if len(u.parts) == maxParts {
		return errors.New("it is larger than an object can be")
	}
	if u.id == nil {
		err := u.call(u.ctx, func() error {
			out, err := u.api.CreateMultipartUpload(u.requests, &s3.CreateMultipartUploadInput{Bucket: &u.name, Key: &u.key, Metadata: u.mark}, u.inRegion)
			if err == nil {
				u.id = out.UploadId
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	data, weight := u.buffer, int64(min(len(u.buffer), maxSending))
	if u.room.Acquire(u.ctx, weight) != nil {
		return context.Cause(u.ctx)
	}
	part := &types.CompletedPart{PartNumber: new(int32(len(u.parts) + 1))}
	u.parts, u.buffer = append(u.parts, part), nil
	u.senders.Go(func() error {
		defer u.room.Release(weight)
		in := s3.UploadPartInput{Bucket: &u.name, Key: &u.key, UploadId: u.id, PartNumber: part.PartNumber, ContentMD5: contentMD5(data)}
		return u.call(u.ctx, func() error {
			in.Body = bytes.NewReader(data)
			out, err := u.api.UploadPart(u.requests, &in, u.inRegion, unsignedPayload)
			if err == nil {
				part.ETag = out.ETag
				u.sent(len(data))
			}
			return err
		})
	})
	return nil
}

// finish sends what is left, and makes the object appear.
func (u *upload) finish(ctx context.Context, replace bool) (err error) {
	var condition *string
	if !replace && (u.id == nil || u.scheme != "gs") { // Google takes no condition on a file in parts
		condition = new("*")
	}
	if u.id == nil {
		return u.unlessStored(ctx, u.put(ctx, u.key, u.buffer, condition, u.mark))
	}
	if len(u.buffer) > 0 {
		if err := u.sendPart(); err != nil {
			return err
		}
	}
	if err := u.senders.Wait(); err != nil {
		return err
	}
	all := new(types.CompletedMultipartUpload)
	for _, part := range u.parts {
		all.Parts = append(all.Parts, *part)
	}
	return u.unlessStored(ctx, u.call(ctx, func() error {
		_, err := u.api.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
			Bucket: &u.name, Key: &u.key, UploadId: u.id, MultipartUpload: all, IfNoneMatch: condition,
		}, u.inRegion)
		return err
	}))
}

// unlessStored drops an error that only says that an earlier try has succeeded.
func (u *upload) unlessStored(ctx context.Context, failure error) error {
	if !errors.Is(failure, errExists) && !errors.Is(failure, errNoUpload) {
		return failure
	}
	var head *s3.HeadObjectOutput
	err := u.call(ctx, func() (err error) {
		head, err = u.api.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &u.name, Key: &u.key}, u.inRegion)
		return err
	})
	if err == nil && head.Metadata[markKey] == u.mark[markKey] {
		return nil
	}
	return failure
}
