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
		"" using ($2 > $3 ? $2 : $3):0:(sprintf("%.3g", $2)) with labels left offset 0.5, 0 notitle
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
	set xtics ("8" 8, "64" 64, "512" 512, "4K" 2**12, "32K" 2**15, "256K" 2**18, "4M" 2**22)
	set grid
	set key outside right
	do for [run in runs] {
		unit = run[1:3] eq "uml" ? "real time" : "instructions"
		set title run . ", in " . unit . ": times cheaper than kmalloc() or kvmalloc()"
		plot "sizes-" . run . "-pair.dat" with linespoints title "one cell", \
			"sizes-" . run . "-batch.dat" with linespoints title "16 at a time", \
			"sizes-" . run . "-mix.dat" with linespoints title "churn", \
			2 dashtype 2 linecolor "#b2182b" title "target"
	}
	unset multiplot
}
