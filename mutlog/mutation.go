package mutlog

import "encoding/binary"

// A mutation is a stored record. A put does not say whether its key is new, and an append does not give its index,
// so both can be written without reading the object.
type mutation struct {
	code  byte
	key   string // in a dict
	index int    // in a list
	value []byte
	order []int
}

const (
	codePut     = 'K' // key, value
	codeRemove  = 'X' // key
	codeSet     = 'S' // index, value
	codeInsert  = 'I' // index, value
	codeAppend  = 'A' // value
	codeDelete  = 'D' // index
	codePermute = 'P' // order
)

func (m *mutation) encode() []byte {
	data := append(make([]byte, 0, 12+len(m.key)+len(m.value)+2*len(m.order)), m.code)
	switch m.code {
	case codePut, codeRemove:
		data = appendText(data, m.key)
	case codeSet, codeInsert, codeDelete:
		data = binary.AppendUvarint(data, uint64(m.index))
	}
	for _, from := range m.order {
		data = binary.AppendUvarint(data, uint64(from))
	}
	return append(data, m.value...)
}

// decodeMutation decodes a record. The mutation's value shares the memory of data.
func decodeMutation(data []byte) (m mutation, err error) {
	d := decoder{rest: data}
	index := func() int { return int(min(d.uvarint(), 1<<31-1)) }
	switch m.code = d.byte(); m.code {
	case codePut, codeRemove:
		m.key = d.string()
	case codeSet, codeInsert, codeDelete:
		m.index = index()
	case codePermute:
		for len(d.rest) > 0 {
			m.order = append(m.order, index())
		}
	case codeAppend:
	default:
		d.fail()
	}
	if m.code != codeRemove && m.code != codeDelete && m.code != codePermute {
		m.value = d.take(uint64(max(len(d.rest), 1)))
	}
	return m, d.finish()
}
