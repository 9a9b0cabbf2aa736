package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/ladle/ladle/internal/ops"
)

func printTensor(e *env, s ops.TensorSummary) {
	e.printf("version %d: %s %s %s (%s)", s.Version, s.Name, map[bool]string{false: "is", true: "has"}[s.Tensors != nil], s.Words(), byteSize(s.Bytes))
}

// rowLabel gives a row's number, and key i if there are keys.
func rowLabel(row int64, keys []string, i int) string {
	if keys == nil {
		return strconv.FormatInt(row, 10)
	}
	return fmt.Sprintf("%d %q", row, keys[i])
}

// printArray prints a line for each run of the last dimension, or for each element if there
// is only one dimension. label, unless nil, names a row.
func printArray(e *env, a ops.Array, label func(row int) string) {
	if len(a.Shape) == 0 {
		e.printf("%s", a.FormatElement(0))
		return
	}
	elements, perLine := len(a.Data)/a.DType.Size(), 1
	if elements == 0 {
		return
	}
	if len(a.Shape) > 1 {
		perLine = int(a.Shape[len(a.Shape)-1])
	}
	perRow := elements / int(a.Shape[0])
	width := 0
	labelWidth := 0
	var cell []byte
	for i := range elements {
		cell = a.AppendElement(cell[:0], i)
		width = max(width, len(cell))
		if label != nil && i%perRow == 0 {
			labelWidth = max(labelWidth, min(len(label(i/perRow))+1, 40))
		}
	}
	var line []byte
	spaces := strings.Repeat(" ", width+1)
	for i := 0; i < elements; i += perLine {
		line = line[:0]
		if label != nil {
			line = append(line, printable(fmt.Sprintf("%-*s ", labelWidth, when(i%perRow == 0, label(i/perRow)+":")))...)
		} else if perRow > perLine && i > 0 && i%perRow == 0 {
			e.printf("")
		}
		for j := range perLine {
			cell = a.AppendElement(cell[:0], i+j)
			line = append(append(line, spaces[:width+min(j, 1)-len(cell)]...), cell...)
		}
		fmt.Fprintf(e.stdout, "%s\n", line)
	}
}
