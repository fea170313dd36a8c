-- Tables as people save them: each form gives the clean file's result, or an error whose hint cures it.
local clw = require "clw"
local h = require "spec.support.helper"

local NAMES, ROWS = "x|y|mass", "1.5 -2 3750 / 0.25 4 1000 / 7 nan 12.125"
local CLEAN = "x,y,mass\n1.5,-2,3750\n0.25,4,1e3\n7,NA,12.125\n"
local BODY = CLEAN:match("\n(.*)")

local folder
setup(function() folder = h.shared_temp_dir() .. "/" end)

local function load(contents, options) return clw.load(h.write_file(folder .. "t.csv", contents), options) end

local function rows_of(matrix)
  local rows, width = {}, matrix.shape[2]
  for row = 1, matrix.shape[1] do
    rows[row] = table.concat(h.list(width, function(column)
      local value = matrix[(row - 1) * width + column]
      return type(value) == "boolean" and tostring(value) or value ~= value and "nan" or ("%.15g"):format(value)
    end), " ")
  end
  return table.concat(rows, " / ")
end

local function gives(names, rows, contents, options)
  local matrix = load(contents, options)
  assert.same({ names, rows }, { matrix.columns and table.concat(matrix.columns, "|"), rows_of(matrix) })
end

local function refuses(code, contents, options, ...)
  local err = h.raises(code, load, contents, options)
  h.contains(err.message .. "\n" .. err.hint, ...)
  return err
end

local function asks(contents, ...) return refuses("clw-invalid-argument", contents, nil, ...) end

local function swap(contents, replacements) return (contents:gsub(".", replacements)) end

local function wide_characters(contents, form)
  return (contents:gsub(utf8.charpattern, function(character) return form:pack(utf8.codepoint(character)) end))
end

describe("a table gives the clean file's result with", function()
  local german = swap(CLEAN:gsub("12.125", "12.1250"), { [","] = ";", ["."] = "," })
  for form, contents in pairs {
    ["commas"] = CLEAN,
    ["semicolons"] = swap(CLEAN, { [","] = ";" }),
    ["tabs"] = swap(CLEAN, { [","] = "\t" }),
    ["bars"] = swap(CLEAN, { [","] = "|" }),
    ["single spaces"] = swap(CLEAN, { [","] = " " }),
    ["aligned columns"] = "   x    y   mass\n ---  ---  -----\n 1.5   -2   3750 \n0.25    4    1e3\n 7 NA 12.125",
    ["tabs for alignment"] = "x\t\ty\tmass\n1.5\t\t-2\t3750\n0.2500000\t4\t1e3\n7\t\tNA\t12.125\n",
    ["a Markdown table"] = "| x | y | mass |\n|---|---|---|\n| 1.5 | -2 | 3750 |\n| .25 | 4 | 1e3 |\n|7||12.125|\n",
    ["decimal commas"] = german,
    ["decimal commas between tabs"] = swap(german, { [";"] = "\t" }),
    ["decimal commas between spaces"] = swap(german, { [";"] = " " }),
    ["quoted decimal commas"] = 'x,y,mass\n"1,5",-2,3750\n"0,25",4,1e3\n7,,"12,125"\n',
    ["quotes round everything"] = CLEAN:gsub("[^,\n]+", '"%0"'),
    ["spaces round everything"] = CLEAN:gsub("[^,\n]+", " %0\u{A0} "),
    ["a byte-order mark"] = "\u{FEFF}" .. CLEAN,
    ["CRLF"] = swap(CLEAN, { ["\n"] = "\r\n" }),
    ["CR"] = swap(CLEAN, { ["\n"] = "\r" }),
    ["no last line break"] = CLEAN:sub(1, -2),
    ["Ctrl-Z at the end"] = CLEAN .. "\26",
    ["a title"] = "Results of 2024\n" .. CLEAN,
    ["a title with a comma and a quote"] = '"Final" results, March\nrate,100\n\n' .. CLEAN,
    ["a title that a spreadsheet has padded"] = "Results,,\nExported,today,\n,,\n" .. CLEAN,
    ["comments"] = ('# a, b, "c\n'):rep(3000) .. CLEAN:gsub("\n7", "\n# 1,2,3\n#note\n7"),
    ["empty rows"] = "\n\n" .. swap(CLEAN, { ["\n"] = "\n\n,,\n \n" }),
    ["trailing separators"] = swap(CLEAN, { ["\n"] = ",,\n" }),
    ["trailing separators after the rows alone"] = "x,y,mass\n" .. swap(BODY, { ["\n"] = ",\n" }),
    ["an empty first column"] = CLEAN:gsub("[^\n]+", ",%0"),
    ["Excel's sep= line"] = "sep=;\r\n" .. german,
    ["Excel's Unicode text"] = wide_characters("\u{FEFF}" .. swap(CLEAN, { [","] = "\t", ["\n"] = "\r\n" }), "<I2"),
    ["big-endian UTF-16"] = wide_characters("\u{FEFF}" .. CLEAN, ">I2"),
    ["UTF-32"] = wide_characters("\u{FEFF}" .. CLEAN, "<I4"),
    ["pandas' index"] = ",x,y,mass\n0,1.5,-2,3750\n1,0.25,4,1e3\n2,7,,12.125\n",
    ["R's write.csv"] = '"","x","y","mass"\n"a",1.5,-2,3750\n"b",0.25,4,1e3\n"c",7,NA,12.125\n',
    ["R's write.table"] = '"x" "y" "mass"\n"1" 1.5 -2 3750\n"2" 0.25 4 1e3\n"3" 7 NA 12.125\n',
    ["names in a comment"] = "# made by a script\n# x y mass\n" .. swap(BODY, { [","] = " " }),
    ["MATLAB's comments"] = "% by a script\n% x y mass\n" .. swap(BODY, { [","] = " " }),
    ["pandas' to_string"] = "      x   y    mass\n0  1.50  -2    3750\n1  0.25   4    1000\n2  7.00 NaN  12.125",
    ["a title of as many parts"] = "Results, March, 2nd run\n" .. CLEAN,
    ["names right after a #"] = "#" .. CLEAN,
    ["other spellings of numbers"] = "x,y,mass\n+1.50,\u{2212}2,3.75D+03\n.25,4.,1E+3\n007,#N/A,12125e-3\n",
    ["thousands that other cells explain"] = 'x,y,mass\n1.5,-2,"3,750.0"\n0.25,4,"1,000"\n7,NA,12.125\n',
    ["thousands beside decimal commas"] = "x;y;mass\n1,5;-2;3.750,0\n0,25;4;1.000\n7;NA;12,125\n",
    ["thousands parted by spaces"] = "x;y;mass\n1,5;-2;3 750\n0,25;4;1\u{202F}000,0\n7;NA;12,125\n",
  } do
    it(form, function()
      gives(NAMES, ROWS, contents)
      gives("mass|x", "3750 1.5 / 1000 0.25 / 12.125 7", contents, { columns = { " MASS", "x" } })
    end)
  end

  it("no header", function()
    for _, above in ipairs { "", "My results\n", "# of a run, in March\n", "Results, March\n\n" } do
      gives(nil, ROWS, above .. BODY)
    end
    gives(nil, "1.5 2.5 / 3 4.5", "1,5;2,5\n3;4,5\n")
    gives(nil, "1.5 2.5 / 3 4.5", "1,5 2,5\n3 4,5\n")
    gives(nil, "1 5 / 2 5", "1, 5\n2, 5\n")
    gives(nil, "nan 1 / 2 3", "#N/A,1\n2,3\n")
    gives(nil, "0 1 2 / 3 4 5", "0,1,2\n3,4,5\n")
  end)

  it("one column, one row or none", function()
    gives("body mass", "1 / nan / nan / 2", 'body mass\n1\n""\n#N/A\n\n#a note\n2\n')
    gives("x", "1.5 / 2", 'x\n"1,5"\n2\n')
    gives(nil, "5", "5")
    gives("a|b", "", "a,b\n")
    assert.same({ 0, 2 }, load("a,b\n").shape)
    assert.same({ 0, 0 }, load("\n").shape)
  end)

  it("a name that starts a Netpbm file, above numbers that would suit one", function()
    for kind = 1, 6 do gives("P" .. kind, "1 / 1 / 1 / 1 / 1 / 1", ("P%d\n"):format(kind) .. ("1\n"):rep(6)) end
    assert.equal("uchar", load("P5\n1 1\n255\n1").dtype)
  end)

  it("a sep= line that names a part of a number", function() gives("x", "213", "sep=1\n\nx\n213\n") end)

  it("names of any kind", function()
    gives('a,b|say "c"|two\nlines|Größe', "1 2 3 4", '"a,b","say ""c""","two\nlines",Größe\n1,2,3,4\n')
    gives("body mass|wing span", "1 2", "body mass  wing span\n        1          2\n")
    gives("id|2019|2020", "1 2 3", "id,2019,2020\n1,2,3\n")
    gives("2019|2020", "1 2", '"2019","2020"\n1,2\n')
    asks('"a","5"\nb,6\n', "quoted numbers", "{header = 1}")
    gives("0|1", "5 6 / 7 8", ",0,1\n0,5,6\n1,7,8\n")
    gives("Na|NA|inf", "1 2 3", "Na,NA,inf\n1,2,3\n")
    gives("#|a", "1 2", "#,a\n1,2\n")
  end)
end)

describe("the columns of a table", function()
  local PENGUINS = 'species,bill,mass,note\nAdelie,39.1,3750,\n"Gentoo, ""big""",NA,5000,"two\nlines"\n#2 tag,46,,x\n'

  it("are picked by name or number, in the order given", function()
    gives("mass|bill", "3750 39.1 / 5000 nan / nan 46", PENGUINS, { columns = { "mass", 2 } })
    gives("mass", "3750 / 1000 / 12.125", CLEAN, { columns = -1 })
    gives("", "10 / 20", ",a\n10,1\n20,2\n", { columns = { 1 } })
    gives("A", "2", "a,A\n1,2\n", { columns = { "A" } })
    gives("Größe|масса", "1 2", "Größe,масса\n1,2\n", { columns = { "GRÖßE", "МАССА" } })
    gives("n", "nan / 1 / 2", "a,b,n\nx,y,\nx,y,1\nx,y,2\n", { columns = "n" })
    gives("n", "nan / 1 / 2", "a,b,n\nx,y,\nx,y,1\nx,y,2\n", { columns = "n", header = 1 })
    gives("n", "8 / 2", "city        n\nNew York    8\nParis       2\n", { columns = { "n" } })
  end)

  it("raise for text, and list the numeric ones", function()
    asks(PENGUINS, '"Adelie" at line 2, column 1 ("species")', 'columns = {"bill", "mass"}')
    asks("a,1\nb,2\n", "line 1, column 1", "columns = {2}")
    asks("a,b\n" .. ("1,2\n"):rep(40000) .. "1,12 kg\n", '"12 kg" at line 40002, column 2 ("b")', "correct the cell")
  end)

  it("raise for a cell that a spreadsheet has filled with #, which is no comment", function()
    asks("a,b\n####,2\n3,4\n", "line 2, column 1")
    asks("a,b\n1,2\n####,2\n3,4\n", "line 3, column 1")
    gives("a|b", "1 2 / 3 4", "a,b\n1,2\n## more, later\n#####\n3,4\n")
  end)

  it("raise for a name or number that picks no one column", function()
    local function picking(columns, contents, ...)
      refuses("clw-invalid-argument", contents, { columns = columns }, ...)
    end
    picking({ "mas" }, CLEAN, 'did you mean "mass"', '{"x", "y", "mass"}')
    picking({ "a" }, "a,a\n1,2\n", "column 1 and column 2", "{columns = {1}}")
    picking({ "x" }, BODY, "no names", "by number")
    picking({ 4 }, CLEAN, "3 columns")
    picking({ 0 }, CLEAN, "no column 0")
    picking({ 1, "x" }, CLEAN, "twice")
  end)

  it("include an empty one at the edge once it has a value, however late", function()
    local matrix = load(("1,2,\n"):rep(30000) .. "1,2,3\n")
    assert.same({ { 30001, 3 }, 3 }, { matrix.shape, matrix[#matrix] })
  end)

  it("print, and stand in errors, with nothing that a terminal would act on", function()
    local contents = "a\27[2J,b\u{9B}2J,é\n1,2,3\n"
    assert.equal([[{"a\27[2J", "b\194\1552J", "é"}]], tostring(load(contents).columns))
    refuses("clw-invalid-argument", contents, { columns = "z" }, [["a\27[2J", "b\194\1552J"]])
  end)

  it("are nil for other memory", function() assert.is_nil(clw.array("int", 3).columns) end)
end)

describe("an ambiguous table names the option that settles it:", function()
  it("1,234", function()
    local contents = "a;b\n7;1,234\n"
    asks(contents, '"1,234" at line 2, column 2 ("b")', '{decimal = ","}', '{decimal = "."} if it is 1234')
    gives("a|b", "7 1.234", contents, { decimal = "," })
    gives("a|b", "7 1234", contents, { decimal = "." })
    asks('a,b\n0.5,"1,234"\n', "line 2, column 2", '{decimal = "."}')
    assert.equal(1.234, load(contents .. ("1;2\n"):rep(30000) .. "0,5;1\n")[2])
  end)

  it("1.234 beside decimal commas or semicolons", function()
    local contents = "a;b\n0,5;1.234\n"
    asks(contents, '"1.234" at line 2, column 2', '{decimal = ","}')
    gives("a|b", "0.5 1234", contents, { decimal = "," })
    asks("a;b\n987;1.234\n", '{decimal = "."} if it is a fraction')
    gives("a|b", "987 1.234", "a,b\n987,1.234\n")
  end)

  it("two decimal marks", function()
    asks("a;b\n1,5;2\n3;4.5\n", '"4.5" at line 3, column 2', '"1,5" at line 2, column 1')
    refuses("clw-invalid-argument", "a;b\n1,5;2\n", { decimal = "." }, '{decimal = ","}')
  end)

  it("one column with decimal commas, or two", function()
    local contents = "x\n1,5\n2,25\n"
    asks(contents, "line 2", '{decimal = ","}', '{separator = ","}')
    gives("x", "1.5 / 2.25", contents, { decimal = "," })
    gives(nil, "1 5 / 2 25", contents, { separator = "," })
    asks("x\n1 234\n5 678\n", '{separator = ";"} for one')
    gives("x", "1234 / 5678", "x\n1 234\n5 678\n", { separator = ";" })
  end)

  it("two lines that could have the names", function()
    local contents = "time,mass\ns,kg\n1,2\n"
    asks(contents, "{header = 1} or {header = 2}")
    gives("time|mass", "1 2", contents, { header = 1 })
    gives("s|kg", "1 2", contents, { header = 2 })
    asks("a,b,c\n,,kg\n1,2,3\n", "line 2", "{header = 1}")
    gives("a|b|c", "1 2 3", "a,b,c\n,,kg\n1,2,3\n", { header = 1 })
  end)

  it("names that are numbers, or a row with a mistake", function()
    asks("1,x\n2,3\n", "line 1", "column 2", "{header = 1}")
    gives("1|x", "2 3", "1,x\n2,3\n", { header = 1 })
    gives("2019|2020", "2 3", "2019,2020\n2,3\n", { header = true })
    refuses("clw-invalid-argument", "1,x\n2,3\n", { header = false }, '"x" at line 1')
    asks("land,2019,2020\nChad,1,2\n", "line 1", "{header = 1}")
    gives("2020", "2", "land,2019,2020\nChad,1,2\n", { header = 1, columns = "2020" })
    asks("Chad,\nMali,1\n", "line 1", "{header = false}")
    gives(nil, "nan / 1", "Chad,\nMali,1\n", { header = false, columns = 2 })
    asks("a,b\n1,x\n2,3\n4,5\n", '"x" at line 2')
  end)

  it("a first row that is almost numbers", function()
    for _, cell in ipairs { "about 1.5", "#DIV/0!", "#VALUE!", "\u{FF11}", "?" } do
      asks(cell .. ",2\n3,4\n", "line 1", "column 1", "{header = 1}")
    end
  end)

  it("a total, a note or another table below the rows", function()
    local contents = "item,n\na,1\nb,2\nTotal:,3\n"
    refuses("clw-invalid-argument", contents, { columns = "n" }, "line 4, column 1", "{rows = 2}", "{rows = 3}")
    gives("n", "1 / 2", contents, { columns = "n", rows = 2 })
    gives("n", "1 / 2 / 3", contents, { columns = "n", rows = 9 })
    refuses("clw-io", CLEAN .. "\nSource: our own\n", nil, "line 6", "{rows = 3}")
    asks(CLEAN .. "\n" .. CLEAN, "line 6", "{rows = 3}")
    gives(NAMES, ROWS, CLEAN .. '\n"Source', { rows = 3 })
    gives("a|b", "1 2 / 3 4", "a,b\n1,2\n3,4\n\n" .. CLEAN, { header = 1, rows = 2 })
    gives(NAMES, "", CLEAN, { rows = 0 })
  end)

  it("fewer names than cells", function()
    asks("a,b\n1,5,2,5\n", "2 names", "4 cells", "{header = false}")
    gives(nil, "1 5 2 5", "a,b\n1,5,2,5\n", { header = false })
  end)

  it("another table above it", function()
    local contents = "a,b\n1,2\n\nx,y,z\n1,2,3\n4,5,6\n"
    asks(contents, "line 2", "{header = 4}")
    gives("x|y|z", "1 2 3 / 4 5 6", contents, { header = 4 })
  end)

  it("another encoding", function()
    local contents = "Gr\xF6\xDFe,\x80\n1,2\n"
    asks(contents, "line 1, column 1", '{encoding = "windows-1252"}')
    gives("Größe|€", "1 2", contents, { encoding = "windows-1252" })
    refuses("clw-io", wide_characters(CLEAN, "<I2"), nil, '{encoding = "utf-16le"}')
    gives(NAMES, ROWS, wide_characters(CLEAN, "<I2"), { encoding = "utf-16le" })
    refuses("clw-invalid-argument", CLEAN, { encoding = "klingon" }, "klingon")
  end)
end)

describe("a damaged table raises clw-io for", function()
  it("a row of another length", function()
    refuses("clw-io", CLEAN .. "1,2", nil, "line 5 after column 2")
    refuses("clw-io", "a,b,c\n1,2\n3,4,5\n", nil, "line 2 after column 2")
    refuses("clw-io", "1,2\n3,4,5\n6,7,8\n", nil, "line 1 after column 2")
    refuses("clw-io", "a,b\n1,2\n3", nil, "line 3 after column 1")
    refuses("clw-io", "1,2\n3\n4,5", nil, "line 2 after column 1")
    refuses("clw-io", CLEAN .. "1,2,3,4\n", nil, '"4" at line 5, column 4')
  end)

  it("a count above the rows, which a comment hides", function()
    refuses("clw-io", "2\n1 2 3\n4 5 6\n", nil, 'start the line with "# "')
    gives(nil, "1 2 3 / 4 5 6", "# 2\n1 2 3\n4 5 6\n")
  end)

  it("a quote that is not closed, also in a column that is left out", function()
    refuses("clw-io", 'a,b\n1,x\n2,"y\n3,z\n', { columns = { "a" } }, "line 3, column 2")
    refuses("clw-io", 'a,b\n1,x\n2,"y\n3,"z\n4,w\n', { columns = { "a" } }, "line 3, column 2")
  end)

  it("half a character", function() refuses("clw-io", "\xFF\xFE1\0\n", nil, "UTF-16LE", "byte 5") end)

  it("short rows that would make a huge matrix, before it is allocated", function()
    refuses("clw-io", (("1,"):rep(30000) .. "1\n"):rep(9) .. ("1\n"):rep(1000000), nil, "line")
  end)

  h.soak_test("a table past the limits", function()
    refuses("clw-io", ("1,"):rep(1 << 20) .. "1\n", nil, "limit is 1048576")
    refuses("clw-io", CLEAN .. BODY:rep(9) .. '"' .. ("1,2,3\n"):rep(12 << 20), nil, "64 MiB", "line 32")
  end)
end)

describe("dtype", function()
  it("keeps 64-bit integers exact", function()
    local signed = load("9223372036854775807,-9223372036854775808,9007199254740993,3.0,12e3", { dtype = "long" })
    assert.same({ math.maxinteger, math.mininteger, 9007199254740993, 3, 12000 },
      h.list(5, function(i) return signed[i] end))
    assert.equal(("\xFF"):rep(8), load("18446744073709551615", { dtype = "ulong" }):tobytes())
  end)

  it("raises for what does not fit", function()
    for cell, dtype in pairs { ["9223372036854775808"] = "long", ["18446744073709551616"] = "ulong", ["-1"] = "uint",
      ["2.5"] = "int", ["32768"] = "short", ["65520"] = "half", ["1e39"] = "float", ["1e309"] = "double",
      ["2"] = "bool", inf = "int" } do
      refuses("clw-invalid-argument", "a,b\n1," .. cell, { dtype = dtype }, cell, "line 2, column 2", "fit " .. dtype)
    end
    refuses("clw-invalid-argument", "a,b\n1,\n", { dtype = "int" }, "missing value at line 2", '{dtype = "double"}')
  end)

  it("reads booleans, vectors and shapes", function()
    gives("a|b", "true false / false true", "a,b\nTRUE,false\n0,1\n", { dtype = "bool" })
    assert.same({ 3 }, load(CLEAN, { dtype = "float3" }).shape)
    assert.same({ 9 }, load(CLEAN, { shape = 9 }).shape)
  end)
end)

describe("clw.save writes a table", function()
  local function saved(name, memory, options)
    clw.save(folder .. name, memory, options)
    return h.read_file(folder .. name)
  end
  local function matrix() return clw.array("double", { { 1.234, -2 }, { 1e-7, 0.1 } }) end

  it("in the format of its extension", function()
    assert.equal("a,b\n1.234,-2\n1e-07,0.1\n", saved("s.csv", matrix(), { columns = { "a", "b" } }))
    assert.equal("1.234\t-2\n1e-07\t0.1\n", saved("s.tsv", matrix()))
    assert.equal("1.234 -2\n1e-07 0.1\n", saved("s.txt", matrix()))
    assert.equal("1,2340;-2\n1e-07;0,1\n", saved("s.dat", matrix(), { format = "csv", decimal = "," }))
    assert.equal("x,y,mass\n1.5,-2,3750\n0.25,4,1000\n7,NaN,12.125\n", saved("s.csv", load(CLEAN)))
    assert.equal("1\n0\n", saved("s.csv", clw.array("bool", { true, false })))
    assert.equal("1,2,3\n4,5,6\n", saved("s.csv", clw.array("int3", { { 1, 2, 3 }, { 4, 5, 6 } })))
  end)

  it("whose names stay text in a spreadsheet, and load back", function()
    local one = clw.array("int", { { 1, 2, 3, 4 } })
    assert.equal([["'=1+1","'+a","'-b","'@c"]] .. "\n1,2,3,4\n",
      saved("s.csv", one, { columns = { "=1+1", "+a", "-b", "@c" } }))
    for _, name in ipairs { "=A1", "'=A1", "'a", "\t=1", " =1", "", " ", "'", "2019", "-1", "1.5", "NA", "nan", "# a",
      " a ", 'a"b', "a,b;c\td", "a\r\nb", "sep=;", "---", "\u{FEFF}a", "Größe", "P5" } do
      for _, extension in ipairs { "s.csv", "s.tsv", "s.txt" } do
        for _, columns in ipairs { { name }, { name, name }, { name, "b" }, { "a", name } } do
          saved(extension, one:reshape(-1, #columns), { columns = columns })
          local back = clw.load(folder .. extension, { dtype = "int" })
          assert.same({ columns, one:tobytes() }, { { table.unpack(back.columns or {}) }, back:tobytes() })
        end
      end
    end
  end)

  it("whole or not at all", function()
    local before = saved("kept.csv", matrix())
    h.contains(h.raises("clw-invalid-argument", saved, "kept.csv", matrix(), { columns = "a" }).message, "2 columns")
    h.raises("clw-invalid-argument", saved, "kept.csv", matrix(), { columns = { "a", "\xFF" } })
    h.raises("clw-invalid-argument", saved, "kept.csv", matrix(), { decimal = ",", separator = "," })
    h.raises("clw-invalid-argument", saved, "kept.csv", { 1, 2 })
    h.contains(h.raises("clw-unsupported", saved, "kept.csv", matrix():reshape(1, 2, 2)).hint, "reshape(-1, 2)")
    h.contains(h.raises("clw-unsupported", saved, "kept.csv", clw.array("int", { shape = { 0, 1 << 21 } })), "limit")
    assert.equal(before, h.read_file(folder .. "kept.csv"))
  end)

  it("from a device, a map and a stream", function()
    local ctx, expected = h.context(), saved("s.csv", clw.array("int", h.sequence(6)):reshape(3, 2))
    clw.save(folder .. "s.npy", clw.load(folder .. "s.csv", { dtype = "int" }))
    local map <close> = clw.open(folder .. "s.npy")
    for _, memory in ipairs { map, ctx:buffer(map), ctx:stream(map), ctx:stream(map) + 0 } do
      assert.equal(expected, saved("s.csv", memory))
    end
  end)

  h.soak_test("from a stream larger than the budget", function()
    local ctx = h.context { budget = "4MiB" }
    local array = clw.array("int", h.sequence(3000000)):reshape(-1, 3)
    for _, stream in ipairs { ctx:stream(array) * 2, ctx:stream(array):transpose() } do
      saved("s.csv", stream)
      assert.is_true(stream:read():tobytes() == clw.load(folder .. "s.csv", { dtype = "int" }):tobytes())
    end
  end)
end)

describe("in a process of its own, a table", function()
  it("is written and read alike where the locale has a decimal comma", function()
    local definition = h.write_file(folder .. "comma.def",
      'LC_NUMERIC\ndecimal_point ","\nthousands_sep ""\ngrouping -1\nEND LC_NUMERIC\n')
    h.run { "localedef", "-c", "-i", definition, folder .. "comma" }
    local result = h.exits(h.run_lua([[
      local clw, path = require "clw", ...
      local values = clw.array("double", { 0.1, 5e-324, 1e23, 9007199254740994 })
      io.write(os.setlocale("comma", "numeric") and tostring(0.5) or "no locale")
      clw.save(path, values)
      assert(clw.load(path):tobytes() == values:tobytes())
    ]], { env = { LOCPATH = folder }, args = { folder .. "l.csv" } }))
    h.needs(result.stdout ~= "no locale", "localedef")
    assert.same({ "0,5", "0.1\n5e-324\n1e+23\n9007199254740994\n" }, { result.stdout, h.read_file(folder .. "l.csv") })
  end)

  it("takes less than twice its matrix's memory, however much is left out #rss", function()
    local path = h.write_file(folder .. "big.csv", "a,b,c\n" .. ("1.25,some words that are left out,7\n"):rep(500000))
    local result = h.exits(h.run_lua([[
      local clw, resident = require "clw", require("spec.support.checks").resident
      local before = resident("VmHWM")
      local matrix = clw.load(..., { columns = { "a", "c" } })
      io.write((resident("VmHWM") - before) / matrix.size)
    ]], { args = { path } }))
    assert.is_true(tonumber(result.stdout) < 2, result.stdout)
  end)

  it("can be interrupted between pieces, and then leaves no file", function()
    -- The interpreter's Ctrl-C is a hook, which runs only between calls into C.
    local many = clw.array("int", 200000)
    local function interrupted(name, work)
      local inner, calls = require("clw.core").private[name], 0
      debug.sethook(function()
        calls = calls + (debug.getinfo(2, "f").func == inner and 1 or 0)
        if calls == 3 then debug.sethook() error("interrupted!", 0) end
      end, "c")
      local _, err = pcall(work)
      debug.sethook()
      assert.equal("interrupted!", err)
    end
    local empty = h.temp_dir()
    interrupted("print_cells", function() clw.save(empty .. "/i.csv", many) end)
    assert.equal("", h.run { "ls", "-A", empty }.stdout)
    clw.save(empty .. "/i.csv", many)
    interrupted("count_rows", function() clw.load(empty .. "/i.csv") end)
    interrupted("read_rows", function() clw.load(empty .. "/i.csv") end)
  end)
end)

describe("a column of categories", function()
  local PLOTS = 'Trial 7;;\n\nsort;site;yield\nCapo;NA;1,5\n"Bussard";"a ""b""";2\n Capo ;;3\n" Capo";NA;4\n'

  it("numbers its texts in the order in which they come, and keeps them by name and by place", function()
    local options = { columns = { "yield", "site", "sort" }, categories = { "SORT", 2 } }
    gives("yield|site|sort", "1.5 1 1 / 2 2 2 / 3 nan 1 / 4 1 1", PLOTS, options)
    local sorts, sites = { "Capo", "Bussard" }, { "NA", 'a "b"' }
    assert.same({ [2] = sites, [3] = sorts, site = sites, sort = sorts }, load(PLOTS, options).categories)
    assert.is_nil(load(CLEAN).categories)
    gives(nil, "1 5 / 2 6 / 1 7", "a,5\nb,6\na,7\n", { categories = 1, dtype = "int" })
    gives("to|from", "1 1 / 2 1", "to,from\nRome,Oslo\nBern,Oslo\n", { categories = { 1, 2 } })
  end)

  it("keeps its numbers from one piece of the file to the next", function()
    local function word(row) return ("line\n%d"):format(row * row % 1009) end
    local lines = h.list(20000, function(row) return ('"%s",%d\n'):format(word(row), row) end)
    local matrix = load("word,row\n" .. table.concat(lines), { categories = "word" })
    local words = matrix.categories.word
    assert.equal(505, #words) -- the squares modulo a prime
    for row = 1, 20000 do assert(words[matrix[2 * row - 1]] == word(row)) end
  end)

  it("is offered for text, and raises where it cannot be right", function()
    local function fails(contents, options, ...) refuses("clw-invalid-argument", contents, options, ...) end
    fails(PLOTS, nil, 'categories = {"sort", "site"}')
    fails(PLOTS, { categories = "sort" }, 'categories = {"sort", "site"}')
    fails(PLOTS, { columns = { "sort", "yield" } }, 'categories = {"sort"}')
    fails(PLOTS, { columns = "yield", categories = "sort" }, "which is not read", "columns too")
    fails("k,v\na,1\nb,2\nTotal,3\n", { categories = "k" }, "{rows = 2}")
    fails("k,v\nK\xF6ln,1\n", { categories = "k" }, "not UTF-8", "windows-1252")
    assert.same({ "Köln" }, load("k,v\nK\xF6ln,1\n", { categories = "k", encoding = "windows-1252" }).categories.k)
    fails("k,v\na,1\n,2\n", { categories = "k", dtype = "int" }, "missing value at line 3")
    local many = "k,v\n" .. table.concat(h.list(2049, function(row) return ("w%d,1\n"):format(row) end))
    fails(many, { categories = "k", dtype = "uchar" }, "more categories than uchar", '"w256"')
    fails(many, { categories = "k", dtype = "half" }, "more categories than half", '"w2049"')
  end)
end)

describe("the option missing", function()
  it("makes NaN of other words, also in the first row and among categories", function()
    gives(NAMES, ROWS, (CLEAN:gsub("NA", "-")), { missing = "-" })
    gives(NAMES, ROWS, (CLEAN:gsub("NA", '"-999"')), { missing = { "?", "-999" } })
    gives(nil, "nan nan / -1 nan / 2 3", "-,-\n-1,NA\n2,3\n", { missing = "-" })
    gives("k|v", "1 1 / nan 2", "k,v\na,1\n?,2\n", { missing = "?", categories = "k" })
  end)

  it("is offered for a stray word, with the words so far", function()
    local contents = "x,y\n1,2\n3,4\n5,6\n7,-\n?,8\n"
    asks(contents, '{missing = {"-"}}')
    refuses("clw-invalid-argument", contents, { missing = "-" }, '{missing = {"-", "?"}}')
    gives("x|y", "1 2 / 3 4 / 5 6 / 7 nan / nan 8", contents, { missing = { "-", "?" } })
    refuses("clw-invalid-argument", contents, { missing = h.list(33, tostring) }, "up to 32 strings")
  end)
end)

describe("saving a Lua table as a table", function()
  it("says how to make a matrix of it", function()
    local column = clw.array("double", { 1, 2 })
    h.contains(h.raises("clw-invalid-argument", clw.save, folder .. "t.csv", { x = column }).hint, "ops.stack")
  end)
end)
