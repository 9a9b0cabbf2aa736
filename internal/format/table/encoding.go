package table

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/transform"
)

var errBinary = errors.New("this is binary data in an unknown format, not text")

// Decode returns the text of src without a byte-order mark, converted to UTF-8 if it is UTF-16. Other bytes pass as
// they are, so that a legacy encoding matters only in the fields that are used.
func Decode(src io.Reader) (io.Reader, error) {
	r := bufio.NewReader(src)
	head, err := r.Peek(1024)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	starts := func(mark string) bool { return bytes.HasPrefix(head, []byte(mark)) }
	var order binary.ByteOrder
	switch {
	case starts("\xff\xfe\x00\x00"), starts("\x00\x00\xfe\xff"):
		return nil, errors.New("the text is UTF-32; save it as UTF-8")
	case starts(bom):
		_, err = r.Discard(len(bom))
		return r, err
	case starts("\xff\xfe"):
		order = binary.LittleEndian
	case starts("\xfe\xff"):
		order = binary.BigEndian
	default:
		if order, err = unmarkedOrder(head); order == nil {
			return r, err
		}
		return transform.NewReader(r, utf16Decoder{order: order}), nil
	}
	_, err = r.Discard(2)
	return transform.NewReader(r, utf16Decoder{order: order}), err
}

// unmarkedOrder recognises UTF-16 by the zero bytes of the ASCII characters in its first line. It returns nil for
// other text.
func unmarkedOrder(head []byte) (binary.ByteOrder, error) {
	line := head
	if end := bytes.IndexAny(head, "\r\n"); end >= 0 {
		line = head[:min(end+2, len(head))]
	}
	if bytes.IndexByte(line, 0) < 0 {
		controls := 0
		for _, c := range line {
			if isControl(uint16(c)) {
				controls++
			}
		}
		if controls > 2 && controls > len(line)/16 {
			return nil, errBinary
		}
		return nil, nil
	}
	var zeros [2]int
	for i, c := range head {
		if c == 0 {
			zeros[i%2]++
		}
	}
	var order binary.ByteOrder = binary.LittleEndian
	if zeros[0] > zeros[1] {
		order = binary.BigEndian
	}
	if zeros[0]+zeros[1] < max(2, len(head)/64) {
		return nil, errBinary
	}
	for ; len(head) >= 2; head = head[2:] {
		if isControl(order.Uint16(head)) {
			return nil, errBinary
		}
	}
	return order, nil
}

// isControl reports a character that text does not hold. Escape is left out, since logs do hold it.
func isControl(c uint16) bool { return c < '\t' || c > '\r' && c < ' ' && c != 0x1b }

// utf16Decoder converts UTF-16 to UTF-8. It fails where the stock decoder would substitute U+FFFD, which could make
// two different values equal.
type utf16Decoder struct {
	transform.NopResetter
	order binary.ByteOrder
}

func (d utf16Decoder) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	for len(src)-nSrc >= 2 {
		c, size := rune(d.order.Uint16(src[nSrc:])), 2
		if utf16.IsSurrogate(c) {
			if len(src)-nSrc < 4 {
				break
			}
			if c, size = utf16.DecodeRune(c, rune(d.order.Uint16(src[nSrc+2:]))), 4; c == utf8.RuneError {
				return nDst, nSrc, errors.New("the UTF-16 text is damaged: it has half of a surrogate pair")
			}
		}
		if len(dst)-nDst < utf8.UTFMax {
			return nDst, nSrc, transform.ErrShortDst
		}
		nDst += utf8.EncodeRune(dst[nDst:], c)
		nSrc += size
	}
	switch {
	case nSrc == len(src):
		return nDst, nSrc, nil
	case atEOF:
		return nDst, nSrc, errors.New("the UTF-16 text is truncated inside a character")
	default:
		return nDst, nSrc, transform.ErrShortSrc
	}
}

// ReadText returns the text of src as Decode gives it. Past limit bytes it stops, and reports tooLong.
func ReadText(src io.Reader, limit int) (text []byte, tooLong bool, err error) {
	if src, err = Decode(src); err == nil {
		text, err = io.ReadAll(io.LimitReader(src, int64(limit)+1))
	}
	return text, len(text) > limit, err
}
