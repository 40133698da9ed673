# SPDX-License-Identifier: GPL-2.0
# Draws targets.svg and sizes.svg from the data that report.awk has left in the current directory.

style = 'font "sans-serif,12" background "white" noenhanced'

# A line of targets.dat is a label, the measured ratio and its target.
rows = int(system("cat targets.dat 2>/dev/null | wc -l"))
if (rows > 0) {
	set terminal svg size 900, 110 + 20 * rows @style
	set output "targets.svg"
	set title "How many times cheaper kpool is than its peer"
	set logscale x
	set xrange [0.1:1000]
	set yrange [rows - 0.4:-0.6]
	set grid xtics
	set key bottom right
	set ytics scale 0
	set style fill solid noborder
	plot "targets.dat" using (1):0:(1):2:($0 - 0.35):($0 + 0.35):ytic(1) with boxxyerror \
			linecolor "#7fb2d9" title "measured", \
		"" using 3:0 with points pointtype 7 pointsize 0.5 linecolor "#b2182b" title "target", \
		"" using 2:0:(sprintf("%.1f", $2)) with labels left offset 0.5, 0 notitle
	reset
}

# A line of sizes-RUN-KIND.dat is a size and the measured ratio.
runs = system("ls | sed -n 's/^sizes-\\(.*\\)-pair.dat$/\\1/p'")
if (words(runs) > 0) {
	set terminal svg size 900, 300 * words(runs) @style
	set output "sizes.svg"
	set multiplot layout words(runs), 1
	set logscale xy 2
	set xrange [8:4194304]
	set xtics 8, 4 format "%.0b %BB"
	set grid
	set key outside right
	do for [run in runs] {
		set title run . ": how many times cheaper kpool is than kmalloc() or kvmalloc(), by size"
		plot "sizes-" . run . "-pair.dat" with linespoints title "one cell", \
			"sizes-" . run . "-batch.dat" with linespoints title "16 at a time", \
			"sizes-" . run . "-mix.dat" with linespoints title "churn", \
			2 dashtype 2 linecolor "#b2182b" title "target"
	}
	unset multiplot
}
