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
	stepBytes      = 40 // about what an instruction leaves in memory
)

// The opcodes, as Python's pickletools documents them.
const (
	opMark, opStop, opPop, opPopMark, opDup         = '(', '.', '0', '1', '2'
	opProto, opFrame                                = 0x80, 0x95
	opNone, opTrue, opFalse, opFloat                = 'N', 0x88, 0x89, 'G'
	opInt1, opInt2, opInt4, opLong1, opLong4        = 'K', 'M', 'J', 0x8a, 0x8b
	opText1, opText4, opText8, opString1, opString4 = 0x8c, 'X', 0x8d, 'U', 'T'
	opBytes1, opBytes4, opBytes8, opByteArray8      = 'C', 'B', 0x8e, 0x96
	opTuple, opTuple0, opTuple1, opTuple2, opTuple3 = 't', ')', 0x85, 0x86, 0x87
	opList0, opAppend, opAppends                    = ']', 'a', 'e'
	opDict0, opSetItem, opSetItems                  = '}', 's', 'u'
	opSet0, opAddItems, opFrozenSet                 = 0x8f, 0x90, 0x91
	opPut1, opPut4, opMemoize, opGet1, opGet4       = 'q', 'r', 0x94, 'h', 'j'
	opGlobal, opStackGlobal, opReduce, opBuild      = 'c', 0x93, 'R', 'b'
	opNewObject, opNewObjectEx, opPersistentID      = 0x81, 0x92, 'Q'
)

// argumentBytes has the size of the integer that follows an opcode: a value, a length or an index.
var argumentBytes = [256]int{
	opProto: 1, opInt1: 1, opLong1: 1, opText1: 1, opString1: 1, opBytes1: 1, opPut1: 1, opGet1: 1,
	opInt2: 2,
	opInt4: 4, opLong4: 4, opText4: 4, opString4: 4, opBytes4: 4, opPut4: 4, opGet4: 4,
	opFrame: 8, opFloat: 8, opText8: 8, opBytes8: 8, opByteArray8: 8,
}

// The values of a pickle are nil, bool, int64, string, *array, *torchStorage and the following. A float, or an integer
// beyond 64 bits, cannot matter to a tensor and becomes nil.
type (
	tuple []any
	// A global is the name of a class or a function, such as "pathlib.PosixPath".
	global string
	// An object is a list, a dict, or the record of a call that Python would make. The call is never made.
	object struct {
		class global // empty for a list or a dict
		args  tuple
		state any
		items []any // as a list has them
		pairs []any // as a dict has them: keys and values in turn
	}
)

// An unpickler turns pickles of protocols 2 to 5 into plain data. It imports nothing, so their classes need not be
// installed. It keeps the first error.
type unpickler struct {
	r     *bufio.Reader
	read  int64 // the bytes of all pickles so far
	stack []any
	marks []int
	memo  map[uint64]any
	meter memory.Meter
	err   error

	storages map[string]*torchStorage // by key
	tensors  []*array                 // every one that has been made, so that none is lost unnoticed
	decoded  int                      // the bytes that were spelled as text
}

var (
	errPickle      = errors.New("its instructions do not fit together")
	errLargePickle = fmt.Errorf("it is larger than the limit of %d GiB", maxPickleBytes>>30)
)

func newUnpickler(r io.Reader) *unpickler {
	return &unpickler{r: bufio.NewReader(r), storages: map[string]*torchStorage{}}
}

// next reads one pickle.
func (u *unpickler) next() (any, error) {
	u.stack = nil
	u.marks = nil
	u.memo = map[uint64]any{}
	var value any
	for steps := 0; u.err == nil; steps++ {
		if steps > maxPickleSteps {
			u.fail(fmt.Errorf("it has more than the limit of %d instructions", maxPickleSteps))
		}
		u.fail(u.meter.Add(stepBytes))
		op := byte(u.uint(1))
		if op == opStop {
			value = u.pop()
			break
		}
		u.step(op, u.uint(argumentBytes[op]))
	}
	if u.err != nil {
		return nil, fmt.Errorf("at byte %d of the pickle: %w", u.read, u.err)
	}
	return value, nil
}

func (u *unpickler) step(op byte, arg uint64) {
	switch op {
	case opProto:
		if arg > maxProtocol {
			u.fail(fmt.Errorf("protocol %d is unknown", arg))
		}
	case opFrame:

	// Plain values.
	case opNone, opFloat:
		u.push(nil)
	case opTrue, opFalse:
		u.push(op == opTrue)
	case opInt1, opInt2, opInt4:
		u.push(int64(int32(arg)))
	case opLong1, opLong4:
		if arg > 8 {
			u.text(arg)
			u.push(nil)
		} else {
			u.push(int64(u.uint(int(arg))<<(64-8*arg)) >> (64 - 8*arg))
		}
	case opText1, opString1, opBytes1, opText4, opString4, opBytes4, opText8, opBytes8, opByteArray8:
		u.push(u.text(arg))

	// Containers.
	case opTuple, opFrozenSet:
		u.push(append(tuple{}, u.marked()...))
	case opTuple0:
		u.push(tuple{})
	case opTuple1, opTuple2, opTuple3:
		u.push(append(tuple{}, u.take(int(op-opTuple1)+1)...))
	case opList0, opSet0, opDict0:
		u.push(new(object))
	case opAppend:
		u.extend(u.take(1), nil)
	case opAppends, opAddItems:
		u.extend(u.marked(), nil)
	case opSetItem:
		u.extend(nil, u.take(2))
	case opSetItems:
		u.extend(nil, u.marked())

	// The stack and the memo.
	case opMark:
		u.marks = append(u.marks, len(u.stack))
	case opPop:
		u.pop()
	case opPopMark:
		u.marked()
	case opDup:
		u.push(u.top())
	case opPut1, opPut4:
		u.memo[arg] = u.top()
	case opMemoize:
		u.memo[uint64(len(u.memo))] = u.top()
	case opGet1, opGet4:
		v, ok := u.memo[arg]
		u.require(ok)
		u.push(v)

	// What would run code in Python.
	case opGlobal:
		u.push(global(u.line() + "." + u.line()))
	case opStackGlobal:
		name, _ := u.pop().(string)
		module, _ := u.pop().(string)
		u.fail(u.meter.Add(len(module) + len(name)))
		u.push(global(module + "." + name))
	case opNewObjectEx:
		keywords := u.pop()
		args, _ := u.pop().(tuple)
		u.push(u.call(u.pop(), tuple{args, keywords}))
	case opReduce, opNewObject:
		args, ok := u.pop().(tuple)
		u.require(ok)
		u.push(u.call(u.pop(), args))
	case opBuild:
		state := u.pop()
		u.build(u.top(), state)
	case opPersistentID:
		u.push(u.load(u.pop()))
	default:
		u.fail(fmt.Errorf("the instruction 0x%02x is not one that torch.save writes", op))
	}
}

func (u *unpickler) fail(err error) {
	if u.err == nil {
		u.err = err
	}
}

func (u *unpickler) require(ok bool) {
	if !ok {
		u.fail(errPickle)
	}
}

// text allocates in step with what the pickle really holds.
func (u *unpickler) text(n uint64) string {
	if n > uint64(max(0, maxPickleBytes-u.read)) {
		u.fail(errLargePickle)
	}
	var text strings.Builder
	for text.Len() < int(n) && u.err == nil {
		part, err := u.r.Peek(min(int(n)-text.Len(), u.r.Size()))
		u.fail(npy.Truncated(err))
		u.fail(u.meter.Add(len(part)))
		text.Write(part)
		_, _ = u.r.Discard(len(part)) // they are in the buffer
	}
	u.read += int64(text.Len())
	return text.String()
}

func (u *unpickler) uint(size int) uint64 {
	var b [8]byte
	n, err := io.ReadFull(u.r, b[:size])
	u.read += int64(n)
	u.fail(npy.Truncated(err))
	return binary.LittleEndian.Uint64(b[:])
}

func (u *unpickler) line() string {
	line, err := u.r.ReadSlice('\n')
	u.read += int64(len(line))
	u.require(!errors.Is(err, bufio.ErrBufferFull))
	u.fail(npy.Truncated(err))
	u.fail(u.meter.Add(len(line)))
	return strings.TrimSuffix(string(line), "\n")
}

func (u *unpickler) push(v any) { u.stack = append(u.stack, v) }

// take removes the top n values, which are valid until the next push.
func (u *unpickler) take(n int) []any {
	from := len(u.stack) - n
	if from < 0 || len(u.marks) > 0 && from < u.marks[len(u.marks)-1] {
		u.fail(errPickle)
		return make([]any, n)
	}
	items := u.stack[from:]
	u.stack = u.stack[:from]
	return items
}

func (u *unpickler) pop() any { return u.take(1)[0] }

func (u *unpickler) top() any {
	v := u.pop()
	u.push(v)
	return v
}

// marked takes the values above the last mark.
func (u *unpickler) marked() []any {
	if len(u.marks) == 0 {
		u.fail(errPickle)
		return nil
	}
	from := u.marks[len(u.marks)-1]
	u.marks = u.marks[:len(u.marks)-1]
	return u.take(len(u.stack) - from)
}

// extend adds to the object at the top of the stack.
func (u *unpickler) extend(items, pairs []any) {
	o, ok := u.top().(*object)
	u.require(ok && len(pairs)%2 == 0)
	if u.err == nil {
		o.items = append(o.items, items...)
		o.pairs = append(o.pairs, pairs...)
	}
}
