from stillroom.evaluate.report.page import Section, Table, drawing, picture, write_page


def test_users_text_stays_text(tmp_path):
    text = r'<b x="1">$\bad{$'
    with drawing(3, 2) as figure:
        figure.subplots().set_title(text)
        plot = picture(figure, text)
    tables = [Table([text], [[text]], text, folded) for folded in (False, True)]
    write_page(tmp_path / "page.html", text, [Section(text, [text, plot, *tables])])

    html = (tmp_path / "page.html").read_text()
    assert "<b " not in html
    assert html.count("&lt;b x=&#34;1&#34;&gt;") == 13
    assert b"&lt;b x=" in plot.svg
