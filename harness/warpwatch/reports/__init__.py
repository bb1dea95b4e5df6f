"""Terminal, Markdown, JUnit and HTML reports, and the asv site."""
