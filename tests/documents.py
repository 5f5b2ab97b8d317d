"""Small documents in each format."""

import io

import docx


def pdf(*pages, is_encrypted=False):
    """A page with no text stands for a scan."""
    kids = " ".join(f"{4 + 2 * number} 0 R" for number in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ]
    for text in pages:
        drawn = f"BT /F 12 Tf 20 700 Td ({text}) Tj ET" if text else "0 0 99 99 re f"
        objects += [
            f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents {len(objects) + 2} 0 R"
            " /Resources << /Font << /F 3 0 R >> >> >>",
            f"<< /Length {len(drawn)} >>\nstream\n{drawn}\nendstream",
        ]
    body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, each in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{each}\nendobj\n"
    lock = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{'1' * 64}> /U <{'2' * 64}> >>"
    trailer = f"trailer << /Size {len(objects) + 1} /Root 1 0 R {lock * is_encrypted} >>"
    return f"{body}{table}{trailer}\nstartxref\n{len(body)}\n%%EOF".encode()


def word(heading, text, row):
    document, data = docx.Document(), io.BytesIO()
    document.add_heading(heading)
    document.add_paragraph(text)
    for cell, value in zip(document.add_table(1, len(row)).rows[0].cells, row, strict=True):
        cell.text = value
    document.save(data)
    return data.getvalue()
