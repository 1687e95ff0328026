"""From results to the document, in the order of a paper."""

from riskfold.report.checklist import checklist
from riskfold.report.document import Document, Gap, Paragraph, Section
from riskfold.report.methods_text import methods_section
from riskfold.report.outline import outline
from riskfold.report.references import Bibliography
from riskfold.report.results_text import abstract_section, appendix_section, results_section, supplement_section
from riskfold.results.content import Results

#: The sections that only the authors can write, by the lead of each paragraph.
_FOR_AUTHORS = {
    "Introduction": {
        "Context.": "The clinical question, existing models, and any known inequalities in health.",
        "Purpose.": "Who would use the model, for whom, and at what point in care.",
    },
    "Discussion": {
        "Interpretation.": "What the results mean beside earlier studies, and whether the model is fair.",
        "Limitations.": "Sources of bias, and each caution in the results.",
        "Use.": "What users must know, what to do about poor or absent inputs, and the next steps.",
    },
    "Declarations": {
        "Ethics.": "Approval and consent.",
        "Funding and interests.": "Sources of funding, and conflicts of interest.",
        "Protocol, data and code.": "Where each can be had. The study file and the model file can be shared.",
        "Patient involvement.": "How patients and the public took part, or that they did not.",
        "Supplement.": "Print it from report.html: under Print in its contents, choose Supplement.",
    },
}


def compose(results: Results) -> Document:
    cite, placed = Bibliography(), outline(results)
    introduction, discussion, declarations = (
        Section(title, title.lower(), [Paragraph(Gap(text), lead=lead) for lead, text in paragraphs.items()])
        for title, paragraphs in _FOR_AUTHORS.items()
    )
    methods = methods_section(results, cite)
    return Document(
        results.title,
        results.simulated,
        abstract_section(results),
        [introduction, methods, results_section(results, placed), discussion, declarations],
        cite.entries,
        supplement_section(results, placed),
        appendix_section(results, placed),
        checklist(results, methods, placed.entries),
    )
