local text = require "clw.internal.text"

describe("text", function()
  it("gives a time its own unit, and never rounds up to 1e+03", function()
    local expected = { [0] = "0 s", [4e-9] = "4 ns", [12.34e-6] = "12.3 us", [0.9999e-3] = "1 ms", [0.25] = "250 ms",
      [0.99999] = "1 s", [59.99] = "1 min 0 s", [200] = "3 min 20 s", [7260] = "2 h 1 min", [math.huge] = "-" }
    for seconds, shown in pairs(expected) do assert.equal(shown, text.duration(seconds)) end
    assert.equal("-", text.duration(0 / 0))
  end)

  it("gives rates in decimal units", function()
    assert.same({ "0 B/s", "1 MB/s", "34.1 GB/s", "4.22 TB/s", "-" },
      { text.rate(0), text.rate(999999), text.rate(34.12e9), text.rate(4220e9), text.rate(1 / 0) })
  end)

  it("aligns columns by characters, not bytes or colour codes", function()
    local rows = { { "größe", 1, "a" }, { "\27[1mx\27[0m", 100, "" } }
    assert.equal("name     n  s\ngröße    1  a\n\27[1mx\27[0m      100",
      text.columns(rows, { header = { "name", "n", "s" }, align = "lr" }))
  end)

  it("wraps a long last column under itself", function()
    local lines = {}
    for line in text.columns({ { "key", ("word "):rep(30) } }, { wrap = true }):gmatch("[^\n]+") do
      lines[#lines + 1] = line
    end
    assert.same({ "key  " .. ("word "):rep(18) .. "word", "     " .. ("word "):rep(10) .. "word" }, lines)
  end)

  it("prints a list on one line, and cuts a long one", function()
    assert.equal("{{16, 16}, {32, 8}}", tostring(text.list { { 16, 16 }, { 32, 8 } }))
    assert.matches("^{97, 97, .*, 97, %.%.%. 60 more}$", tostring(text.list { ("a"):rep(100):byte(1, -1) }))
  end)

  it("prints a record in order, with bytes as sizes and other counts as they are", function()
    local record = text.record({ max_work_group_size = 4096, local_mem_size = 49152, seconds = 0.5, hidden = 1 },
      { title = "report", order = { "seconds" }, format = { hidden = function() end } })
    assert.equal("report\n  seconds              500 ms\n  local_mem_size       48 KiB\n  max_work_group_size  4096",
      tostring(record))
  end)

  it("prints a record whatever a script has put into it", function()
    local record = text.record({ size = "big", rate = {} }, { format = { rate = text.rate } })
    record.loop = {}
    record.loop[1] = record.loop
    assert.equal("loop  {{{{{...}}}}}\nrate  {}\nsize  big", tostring(record))
  end)
end)
