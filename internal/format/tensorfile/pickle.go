package tensorfile

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/internal/format/npy"
)

const (
	maxProtocol    = 5
	maxPickleBytes = 1 << 30
	maxPickleSteps = 1 << 25
	stepBytes      = 24 // about what an instruction leaves in memory
)

// The opcodes, as Python's pickletools documents them.
const (
	opMark, opStop, opPop, opPopMark, opDup         = '(', '.', '0', '1', '2'
	opProto, opFrame                                = 0x80, 0x95
	opNone, opTrue, opFalse, opFloat                = 'N', 0x88, 0x89, 'G'
	opInt1, opInt2, opInt4, opLong1                 = 'K', 'M', 'J', 0x8a
	opText1, opText4, opText8, opString1, opString4 = 0x8c, 'X', 0x8d, 'U', 'T'
	opBytes1, opBytes4, opBytes8, opByteArray8      = 'C', 'B', 0x8e, 0x96
	opTuple, opTuple0, opTuple1, opTuple2, opTuple3 = 't', ')', 0x85, 0x86, 0x87
	opList0, opAppend, opAppends                    = ']', 'a', 'e'
	opDict0, opSetItem, opSetItems                  = '}', 's', 'u'
	opSet0, opAddItems, opFrozenSet                 = 0x8f, 0x90, 0x91
	opPut1, opPut4, opMemoize, opGet1, opGet4       = 'q', 'r', 0x94, 'h', 'j'
	opGlobal, opStackGlobal, opReduce, opNewObject  = 'c', 0x93, 'R', 0x81
	opBuild, opPersistentID                         = 'b', 'Q'
)

// The values of a pickle are these, nil, bool, int64, string, and whatever its vocabulary makes.
type (
	tuple []any
	// A collection is a list, or a dict with keys and values in turn.
	collection struct {
		dict  bool
		items []any
	}
	// A global is a name that the vocabulary knows.
	global string
	// An opaque is a value that cannot matter to a tensor, such as a float.
	opaque struct{}
)

// A vocabulary gives meaning to the parts of a pickle that would run code in Python.
type vocabulary interface {
	lookUp(name string) (any, error)
	call(function global, args tuple) (any, error)
	build(object, state any) error
	load(id any) (any, error)
}

// A machine turns a pickle into plain data. It keeps the first error.
type machine struct {
	r     *bufio.Reader
	words vocabulary
	read  int64
	stack []any
	marks []int
	memo  map[uint64]any
	meter memory.Meter
	err   error
}

var (
	errPickle      = errors.New("its instructions do not fit together")
	errLargePickle = fmt.Errorf("it is larger than the limit of %d GiB", maxPickleBytes>>30)
)

// unpickle reads one pickle, and returns how many bytes that took.
func unpickle(r *bufio.Reader, words vocabulary) (value any, size int64, err error) {
	m := &machine{r: r, words: words, memo: map[uint64]any{}}
	for steps := 0; m.err == nil; steps++ {
		op := byte(m.uint(1))
		if steps > maxPickleSteps {
			m.fail(fmt.Errorf("it has more than the limit of %d instructions", maxPickleSteps))
		}
		if m.fail(m.meter.Add(stepBytes)); op == opStop {
			value = m.pop()
			break
		}
		if !m.literal(op) && !m.container(op) && !m.control(op) && !m.object(op) {
			m.fail(fmt.Errorf("the instruction 0x%02x is not one that torch.save writes", op))
		}
	}
	if m.err != nil {
		return nil, 0, fmt.Errorf("at byte %d of the pickle: %w", m.read, m.err)
	}
	return value, m.read, nil
}

func (m *machine) fail(err error) {
	if m.err == nil {
		m.err = err
	}
}

// text allocates in step with what the pickle really holds.
func (m *machine) text(n uint64) string {
	if n > uint64(max(0, maxPickleBytes-m.read)) {
		m.fail(errLargePickle)
	}
	var text strings.Builder
	for left := int(n); left > 0 && m.err == nil; {
		part, err := m.r.Peek(min(left, m.r.Size()))
		m.fail(truncated(err))
		m.fail(m.meter.Add(len(part)))
		text.Write(part)
		_, _ = m.r.Discard(len(part)) // they are in the buffer
		left, m.read = left-len(part), m.read+int64(len(part))
	}
	return text.String()
}

func (m *machine) uint(size int) uint64 {
	var b [8]byte
	n, err := io.ReadFull(m.r, b[:size])
	m.read += int64(n)
	m.fail(truncated(err))
	return binary.LittleEndian.Uint64(b[:])
}

func (m *machine) line() string {
	line, err := m.r.ReadSlice('\n')
	if m.read += int64(len(line)); atEnd(err) {
		m.fail(npy.ErrTruncated)
	} else if err != nil {
		m.fail(errPickle)
	}
	return strings.TrimSuffix(string(line), "\n")
}

func (m *machine) push(v any) { m.stack = append(m.stack, v) }

// take removes the top n values, which are valid until the next push.
func (m *machine) take(n int) []any {
	from := len(m.stack) - n
	if from < 0 || len(m.marks) > 0 && from < m.marks[len(m.marks)-1] {
		m.fail(errPickle)
		return make([]any, n)
	}
	items := m.stack[from:]
	m.stack = m.stack[:from]
	return items
}

func (m *machine) pop() any { return m.take(1)[0] }

func (m *machine) top() any {
	v := m.pop()
	m.push(v)
	return v
}

// marked takes the values above the last mark.
func (m *machine) marked() []any {
	if len(m.marks) == 0 {
		m.fail(errPickle)
		return nil
	}
	from := m.marks[len(m.marks)-1]
	m.marks = m.marks[:len(m.marks)-1]
	return m.take(len(m.stack) - from)
}

func (m *machine) literal(op byte) bool {
	switch op {
	case opNone:
		m.push(nil)
	case opTrue, opFalse:
		m.push(op == opTrue)
	case opFloat:
		m.uint(8)
		m.push(opaque{})
	case opInt1:
		m.push(int64(m.uint(1)))
	case opInt2:
		m.push(int64(m.uint(2)))
	case opInt4:
		m.push(int64(int32(m.uint(4))))
	case opLong1:
		if size := m.uint(1); size <= 8 {
			m.push(int64(m.uint(int(size))<<(64-8*size)) >> (64 - 8*size))
		} else {
			m.text(size)
			m.push(opaque{})
		}
	case opText1, opString1, opBytes1:
		m.push(m.text(m.uint(1)))
	case opText4, opString4, opBytes4:
		m.push(m.text(m.uint(4)))
	case opText8, opBytes8, opByteArray8:
		m.push(m.text(m.uint(8)))
	default:
		return false
	}
	return true
}

func (m *machine) container(op byte) bool {
	switch op {
	case opTuple, opFrozenSet:
		m.push(append(tuple{}, m.marked()...))
	case opTuple0:
		m.push(tuple{})
	case opTuple1, opTuple2, opTuple3:
		m.push(append(tuple{}, m.take(int(op-opTuple1)+1)...))
	case opList0, opSet0, opDict0:
		m.push(&collection{dict: op == opDict0})
	case opAppend:
		m.extend(m.take(1), false)
	case opAppends, opAddItems:
		m.extend(m.marked(), false)
	case opSetItem:
		m.extend(m.take(2), true)
	case opSetItems:
		m.extend(m.marked(), true)
	default:
		return false
	}
	return true
}

func (m *machine) extend(items []any, dict bool) {
	c, ok := m.top().(*collection)
	if !ok || c.dict != dict || dict && len(items)%2 != 0 {
		m.fail(errPickle)
		return
	}
	c.items = append(c.items, items...)
}

func (m *machine) control(op byte) bool {
	switch op {
	case opProto:
		if protocol := m.uint(1); protocol > maxProtocol {
			m.fail(fmt.Errorf("protocol %d is unknown", protocol))
		}
	case opFrame:
		m.uint(8)
	case opMark:
		m.marks = append(m.marks, len(m.stack))
	case opPop:
		m.pop()
	case opPopMark:
		m.marked()
	case opDup:
		m.push(m.top())
	case opPut1:
		m.memo[m.uint(1)] = m.top()
	case opPut4:
		m.memo[m.uint(4)] = m.top()
	case opMemoize:
		m.memo[uint64(len(m.memo))] = m.top()
	case opGet1:
		m.recall(m.uint(1))
	case opGet4:
		m.recall(m.uint(4))
	default:
		return false
	}
	return true
}

func (m *machine) recall(index uint64) {
	v, ok := m.memo[index]
	if m.push(v); !ok {
		m.fail(errPickle)
	}
}

func (m *machine) object(op byte) bool {
	switch op {
	case opGlobal:
		m.result(m.words.lookUp(m.line() + "." + m.line()))
	case opStackGlobal:
		name, _ := m.pop().(string)
		module, _ := m.pop().(string)
		m.result(m.words.lookUp(module + "." + name))
	case opReduce, opNewObject:
		args, isTuple := m.pop().(tuple)
		function, isGlobal := m.pop().(global)
		if !isTuple || !isGlobal {
			m.fail(errPickle)
		}
		m.result(m.words.call(function, args))
	case opBuild:
		state := m.pop()
		m.fail(m.words.build(m.top(), state))
	case opPersistentID:
		m.result(m.words.load(m.pop()))
	default:
		return false
	}
	return true
}

func (m *machine) result(v any, err error) {
	m.push(v)
	m.fail(err)
}
